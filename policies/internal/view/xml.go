package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
)

// checkXMLLists refuses a rule that goes through an element which the stream does not call
// a list. Where that appears once it is no list, so the rule would find nothing in it, and a
// negated one would let the record by.
func checkXMLLists(p *catalog.Payload, r *rule) error {
	var names []string
	if p.Keys() == catalog.XML {
		names = append(names, r.keyLists...)
	}
	if p.Values() == catalog.XML {
		names = append(names, r.valueLists...)
	}
	for _, name := range names {
		if element, _, _ := strings.Cut(name, "@"); element != "" && element != "#text" && !slices.Contains(p.Lists, element) {
			return fmt.Errorf("a rule iterates over, searches or counts the XML element %q, which is a list only where it repeats\n"+
				"hint: name it with --xml-list in \"weir stream alter\"", element)
		}
	}
	return nil
}
