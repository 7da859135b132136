package expr

import (
	"bytes"
	"cmp"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds. From Null to Object they stand in the order in which Rego sorts them.
const (
	// Undefined is Rego's answer for a field that is not there. It is neither
	// JSON's null, which is a value like any other, nor SQL's NULL.
	Undefined Kind = iota
	Null
	False
	True
	Number
	String
	Array
	Object

	// Unknown is SQL's NULL, which stays unknown under negation. Only SQL's operators yield it.
	Unknown

	undecided // the answer lies inside an array or object, which a Value does not carry
)

// A Value is a constant, or a field of a record in any format. The zero value is undefined.
type Value struct {
	Kind Kind
	// Text is a string's decoded bytes, or a number in decimal notation.
	Text []byte
}

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{Kind: True}
	}
	return Value{Kind: False}
}

// holds reports whether a Rego rule goes on past a value of this kind.
func (k Kind) holds() bool { return k != Undefined && k != False && k != Unknown }

// order compares two defined values as Rego does: by kind first. It cannot
// order two arrays or two objects.
func order(a, b Value) (sign int, ok bool) {
	switch {
	case a.Kind != b.Kind:
		return cmp.Compare(a.Kind, b.Kind), true
	case a.Kind == Number:
		return compareNumbers(a.Text, b.Text), true
	}
	return bytes.Compare(a.Text, b.Text), a.Kind < Array
}

// A Path leads from a record to one of its fields.
type Path []Step

// A Step selects a member by name or an element by position.
type Step struct {
	Name    string
	Index   int
	IsIndex bool
}

// Member is the step to an object's member.
func Member(name string) Step { return Step{Name: name} }

// Element is the step to an array's element, counted from 0.
func Element(index int) Step { return Step{Index: index, IsIndex: true} }
