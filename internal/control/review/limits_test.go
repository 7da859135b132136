package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestADiffOfTooManyPairsIsRefused(t *testing.T) {
	e := engine(t, "").Fixed(catalog.Empty(), noon)
	c := Comparison{Before: e, After: e}
	for i := range 1415 {
		c.Who, c.Objects = append(c.Who, record.User.Named(fmt.Sprint("u", i))), append(c.Objects, record.Stream.Named(fmt.Sprint("s", i)))
	}
	if _, err := c.Everything(t.Context()); !strings.Contains(fmt.Sprint(err), "limit of 2000000 pairs") {
		t.Error(err)
	}
}

func TestTrafficOfTooManyPairsIsRefused(t *testing.T) {
	defer func(limit int) { maxTrafficPairs = limit }(maxTrafficPairs)
	maxTrafficPairs = 2
	var lines string
	for _, user := range []string{"a", "b", "a", "c"} {
		lines += fmt.Sprintf(`{"v":1,"kind":"read","user":%q,"right":"read","object":"stream:quotes"}`+"\n", user)
	}
	if _, err := ReadTraffic(strings.NewReader(lines)); !strings.Contains(fmt.Sprint(err), "line 4: the traffic is over the limit of 2 pairs") {
		t.Error(err)
	}
}
