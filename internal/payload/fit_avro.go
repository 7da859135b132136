package payload

import "slices"

// An avroForm is one branch of a declared type.
type avroForm struct{ declared, branch *avroType }

func (t *avroType) forms() (forms []form) {
	for _, branch := range t.branches {
		forms = append(forms, avroForm{t, branch})
	}
	if forms == nil {
		return []form{avroForm{t, t}}
	}
	return forms
}

func (f avroForm) members(name string) (found []member, nameless bool) {
	if f.branch.kind == avroMap {
		return []member{{forms: f.branch.items.forms()}}, true
	}
	for _, field := range f.branch.fields {
		if matches(name, field.name, field.aliases) {
			found = append(found, member{string(field.name.exact), field.forms()})
		}
	}
	return found, false
}

func (f avroForm) elements() []form {
	if f.branch.kind != avroArray {
		return nil
	}
	return f.branch.items.forms()
}

func (f avroForm) under(kind MaskKind) Misfit {
	switch t := f.branch; {
	case kind > Redact && !t.takes(kind):
		return cannotHold
	case kind <= Redact && t.shape() == aScalar && !t.isText() && !slices.ContainsFunc(f.declared.branches, (*avroType).isNull):
		return becomesZero
	}
	return Misfit{}
}

func (f avroForm) opaque() bool {
	return (f.branch.kind == avroBytes || f.branch.kind == avroFixed) && !f.branch.decimal
}
