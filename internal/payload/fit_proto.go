package payload

import "google.golang.org/protobuf/reflect/protoreflect"

// A protoForm is a message, or else a field: whole, or one value of it.
type protoForm struct {
	message *protoMessage
	field   *protoField
	whole   bool // it is the list or the map
}

func (f *protoField) form(whole bool) []form {
	if whole = whole && (f.isList || f.isMap); !whole && f.message != nil {
		return []form{protoForm{message: f.message}}
	}
	return []form{protoForm{field: f, whole: whole}}
}

func (f protoForm) isDynamic() bool {
	return f.message != nil && (f.message.known == container || f.message.known == dynamic)
}

func (f protoForm) members(name string) (found []member, nameless bool) {
	switch {
	case f.whole && f.field.isMap:
		return []member{{forms: f.field.message.byNumber[2].form(false)}}, true
	case f.isDynamic():
		return nil, true
	case f.message == nil || f.message.known != ordinary && f.message.known != packedAny:
		return nil, false
	}
	for _, field := range f.message.fields {
		if matches(name, field.name, field.aliases) {
			found = append(found, member{string(field.name.exact), field.form(true)})
		}
	}
	return found, false
}

func (f protoForm) elements() []form {
	switch {
	case f.isDynamic():
		return []form{f}
	case f.whole && f.field.isList:
		return f.field.form(false)
	}
	return nil
}

func (f protoForm) under(kind MaskKind) Misfit {
	if f.message != nil && f.message.known == wrapper {
		f = protoForm{field: f.message.fields[0]}
	}
	if kind <= Redact || f.isDynamic() || f.message == nil && !f.whole && f.field.takes(kind) {
		return Misfit{}
	}
	return cannotHold
}

func (f protoForm) opaque() bool {
	if f.message != nil {
		return f.message.known == packedAny
	}
	return !f.whole && f.field.kind == protoreflect.BytesKind
}
