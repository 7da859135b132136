package through

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
)

func TestASelectionIsTakenAtItsLimitsAndRefusedPastThem(t *testing.T) {
	padded := func(text string, n int) string { return text + strings.Repeat(" ", n-len(text)) }
	for _, c := range []struct {
		limit int
		want  string
		of    func(n int) selection
	}{
		{8192, "8192", func(n int) selection { return selection{Where: padded("a = 1", n)} }},
		{8192, "8192", func(n int) selection { return selection{Select: padded("a", n)} }},
		{8192, "8192", func(n int) selection { return selection{Regex: "[" + strings.Repeat("a", n-2) + "]"} }},
		{64, "64", func(n int) selection { // the condition itself is the first level
			return selection{Where: strings.Repeat("(", n-1) + "a" + strings.Repeat(")", n-1)}
		}},
		{1024, "limit is 1024", func(n int) selection { return selection{XPath: padded("/a", n)} }},
		{32, "limit of 32", func(n int) selection {
			s := selection{XPath: "/a", Namespaces: map[string]string{}}
			for i := range n {
				s.Namespaces[fmt.Sprint("p", i)] = "urn:a"
			}
			return s
		}},
	} {
		begin(t, c.of(c.limit), inXML)
		if _, err := Compile(new(c.of(c.limit+1)), inXML, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("past %d: got %.200v", c.limit, err)
		}
	}
}

func TestARowPastAViewsLimitsIsAnError(t *testing.T) {
	document := func(n int) string { return "<a>" + strings.Repeat("x", n-7) + "</a>" }
	object := func(n int) string { return `{"a":"` + strings.Repeat("x", n) + `"}` }
	for _, c := range []struct {
		selection
		base  *catalog.Stream
		value string
		want  error
	}{
		{selection{XPath: "/a"}, inXML, document(1 << 20), nil},
		{selection{XPath: "/a"}, inXML, document(1<<20 + 1), errLarge},
		{selection{Select: "a AS b, a AS c"}, inJSON, object(1<<20 - 100), nil},
		{selection{Select: "a AS b, a AS c"}, inJSON, object(1 << 20), errGrowth},
	} {
		if selected, err := begin(t, c.selection, c.base).Select(rowOf(c.value)); !errors.Is(err, c.want) || selected != (c.want == nil) {
			t.Errorf("%+v of %d bytes gives %t and %v", c.selection, len(c.value), selected, err)
		}
	}
}

func TestAViewComputesNullPastTheLimitsOfArithmeticAndText(t *testing.T) {
	half := `{"a":"` + strings.Repeat("x", 1<<19)
	for _, c := range []struct {
		term, value string
		null        bool
	}{
		{"a * 1", `{"a":1e399}`, false}, {"a * 1", `{"a":1e401}`, true},
		{"a * 1", `{"a":0.` + strings.Repeat("7", 400) + `}`, false}, {"a * 1", `{"a":0.` + strings.Repeat("7", 401) + `}`, true},
		{"a || a", half + `"}`, false}, {"a || a", half + `x"}`, true},
	} {
		if null, err := begin(t, selection{Where: "(" + c.term + ") IS NULL", MatchesOnly: true}, inJSON).Select(rowOf(c.value)); null != c.null || err != nil {
			t.Errorf("%s of %.20s, which has %d bytes: null is %t, with %v", c.term, c.value, len(c.value), null, err)
		}
	}
}
