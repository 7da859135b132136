package rows

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestARowHasAtMost16384Cells(t *testing.T) {
	var names []string
	for i := range 16_385 {
		names = append(names, fmt.Sprint("c", i))
	}
	table := func(names []string) io.Reader {
		return file(t, strings.Join(names, ",")+"\n"+strings.Repeat("1,", len(names)-1)+"1\n")
	}
	if got, err := drain(table(names[1:]), Options{}); err != nil || len(got) != 1 {
		t.Errorf("at the limit: %d rows and %v", len(got), err)
	}
	if _, err := drain(table(names), Options{}); !strings.Contains(fmt.Sprint(err), "limit of 16384 cells") {
		t.Errorf("past it: %.200v", err)
	}
}
