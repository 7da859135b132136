package access

import (
	"math/big"
	"slices"
	"strings"
)

// A Sight is what is left of the rules about records, for one session and stream.
type Sight struct {
	// Rows pass to a reader, or from a writer.
	Rows Filter `json:"rows"`
	// Masks are for reading, and HiddenKeys says whether hidden changes arrive as tombstones.
	Masks      []string `json:"masks,omitempty"`
	HiddenKeys bool     `json:"hidden_keys,omitempty"`
	// Labels are those that written records earn by their content.
	Labels []string `json:"labels,omitempty"`
}

// A Filter passes a record that meets all the conditions of any one alternative.
type Filter [][]Condition

// A Condition is Rego. If it compares a field with constants, that is set out too.
type Condition struct {
	Text string `json:"text"`

	Field    string   `json:"-"`
	Operator string   `json:"-"` // in, <, <=, > or >=
	Values   []string `json:"-"`
}

// PassesAll reports whether f hides nothing.
func (f Filter) PassesAll() bool {
	return slices.ContainsFunc(f, func(all []Condition) bool { return len(all) == 0 })
}

func (f Filter) String() string {
	switch {
	case len(f) == 0:
		return "none"
	case f.PassesAll():
		return "all"
	}
	var alternatives []string
	for _, all := range f {
		var texts []string
		for _, c := range all {
			texts = append(texts, c.Text)
		}
		alternatives = append(alternatives, strings.Join(texts, " and "))
	}
	return strings.Join(alternatives, ", or ")
}

// Within reports whether other is sure to pass every record that f does. It says no
// where it cannot tell.
func (f Filter) Within(other Filter) bool {
	for _, narrow := range f {
		covers := func(wide []Condition) bool {
			return !slices.ContainsFunc(wide, func(needed Condition) bool {
				return !slices.ContainsFunc(narrow, func(c Condition) bool { return c.implies(needed) })
			})
		}
		if !slices.ContainsFunc(other, covers) {
			return false
		}
	}
	return true
}

func (c Condition) implies(other Condition) bool {
	switch {
	case c.Text == other.Text:
		return true
	case c.Field == "" || c.Field != other.Field || c.Operator != other.Operator:
		return false
	case c.Operator == "in":
		return !slices.ContainsFunc(c.Values, func(v string) bool { return !slices.Contains(other.Values, v) })
	}
	bound, ok1 := new(big.Rat).SetString(c.Values[0])
	otherBound, ok2 := new(big.Rat).SetString(other.Values[0])
	if !ok1 || !ok2 {
		return false
	}
	return c.Operator[0] == '<' && bound.Cmp(otherBound) <= 0 || c.Operator[0] == '>' && bound.Cmp(otherBound) >= 0
}
