package engine

import (
	"strings"
	"testing"
)

func TestDetectRejectsAValueBeyond1e100(t *testing.T) {
	var said []string
	_, in := detecting(t, Config{}, "SELECT v FROM DETECT(TABLE s, DESCRIPTOR(ts), DESCRIPTOR(v))",
		func(Result) { said = append(said, "scored") }, func(r Rejection) { said = append(said, r.Why.Error()) })
	for _, value := range []string{"1e100", "1.1e100", "-1.1e100"} {
		_ = in.Push(Event{Value: []byte(`{"ts":1,"v":` + value + "}")})
	}
	if len(said) != 3 || said[0] != "scored" || !strings.Contains(said[1], "1e100") || said[2] != said[1] {
		t.Errorf("it said %q", said)
	}
}
