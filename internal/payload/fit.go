package payload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/expr"
)

// A Misfit is a path or a mask that does not suit one version of a schema.
type Misfit struct {
	Schema  string // which version
	Path    string
	Problem string
	// Absent says that the version lacks the path, which is then undefined, or has nothing to mask.
	Absent bool
	// Everywhere says that every version lacks it, which suggests a slip of the pen.
	Everywhere bool
	// Withholds says that records of this version are withheld. Otherwise they are
	// served, though perhaps not as the rule's author meant.
	Withholds bool
}

func (m Misfit) String() string { return m.Schema + ": " + m.Path + " " + m.Problem }

// A form is one type that a place in a payload may have, in any schema language.
type form interface {
	// members returns those with this name in any case, or all for Every. nameless
	// says that the schema does not list them.
	members(name string) (found []member, nameless bool)
	elements() []form // none unless it is an array
	// under says what goes wrong if the mask replaces it.
	under(kind MaskKind) Misfit
	// opaque reports whether it may hold fields that no mask can reach.
	opaque() bool
}

type member struct {
	name  string
	forms []form
}

var (
	cannotHold  = Misfit{Problem: "has a type that cannot hold what the mask makes; use remove, null or redact", Withholds: true}
	becomesZero = Misfit{Problem: "cannot be null, so its mask leaves a zero that readers may take for data"}
	absent      = Misfit{Problem: "is not in the schema", Absent: true}
)

// Try holds each path and mask of spec against the schema, without a payload.
func (s *Schema) Try(spec Spec) (misfits []Misfit) {
	report := func(path string, m Misfit) {
		if m.Path = path; m.Problem != "" && !slices.Contains(misfits, m) {
			misfits = append(misfits, m)
		}
	}
	for _, path := range spec.Fields {
		report(spell(path), tryField(s.forms(), path))
	}
	for _, m := range spec.Masks {
		report(strings.Join(m.Path, "."), tryMask(s.forms(), m))
	}
	for _, path := range spec.Only {
		if _, stop := follow(s.forms(), path, true); stop.Absent {
			report(strings.Join(path, "."), stop)
		}
	}
	return misfits
}

func (s *Schema) forms() (forms []form) {
	switch {
	case s.avro != nil:
		return s.avro.forms()
	case s.json != nil:
		return (&jsonForms{root: s.json, seen: map[string]*jsonForm{}}).of("#", s.json)
	}
	for _, m := range s.messages {
		forms = append(forms, protoForm{message: m})
	}
	return forms
}

func spell(path expr.Path) string {
	var text strings.Builder
	for _, step := range path {
		if step.IsIndex {
			fmt.Fprintf(&text, "[%d]", step.Index)
		} else {
			text.WriteString("." + step.Name)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func tryField(forms []form, path expr.Path) Misfit {
	for _, step := range path {
		var next []form
		for _, f := range forms {
			if step.IsIndex {
				next = union(next, f.elements())
				continue
			}
			found, nameless := f.members(step.Name)
			if nameless && found == nil {
				return Misfit{}
			}
			for _, m := range found {
				if !nameless && m.name != step.Name {
					return Misfit{Problem: fmt.Sprintf("is spelled %q in the schema", m.name), Withholds: true}
				}
				next = union(next, m.forms)
			}
		}
		if forms = next; len(forms) == 0 {
			return absent
		}
	}
	return Misfit{}
}

func tryMask(forms []form, m Mask) Misfit {
	forms, worst := follow(forms, m.Path, false)
	for _, f := range forms {
		targets := []form{f}
		if elements := f.elements(); m.Each && elements != nil {
			if targets = elements; m.Kind == Remove {
				continue
			}
		}
		for _, target := range targets {
			if misfit := target.under(m.Kind); misfit.Withholds || worst.Problem == "" {
				worst = misfit
			}
		}
	}
	return worst
}

// follow goes down a mask's path, which passes through arrays. If it stops short, it says why.
func follow(forms []form, path []string, exact bool) (_ []form, stop Misfit) {
	for _, name := range path {
		var next []form
		unknown := false
		for i := 0; i < len(forms); i++ {
			if forms = union(forms, forms[i].elements()); forms[i].opaque() {
				return nil, Misfit{Problem: "leads into bytes, where no mask can follow; mask them whole", Withholds: true}
			}
			found, nameless := forms[i].members(name)
			unknown = unknown || nameless
			for _, m := range found {
				if !exact || nameless || name == Every || m.name == name {
					next = union(next, m.forms)
				}
			}
		}
		if forms = next; len(forms) == 0 && !unknown {
			return nil, absent
		} else if len(forms) == 0 {
			break
		}
	}
	return forms, Misfit{}
}

func union(forms, more []form) []form {
	for _, f := range more {
		if !slices.Contains(forms, f) {
			forms = append(forms, f)
		}
	}
	return forms
}

func matches(asked string, n name, aliases []name) bool {
	same := func(n name) bool { return fold(asked) == string(n.folded) }
	return asked == Every || same(n) || slices.ContainsFunc(aliases, same)
}
