package payload

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A protoMessage is a descriptor, in the form that is quick to read by.
type protoMessage struct {
	fields   []*protoField
	byNumber map[protowire.Number]*protoField
	names    roster
	oneofs   int
	nested   []*protoMessage // nil for one that stands for a map's entry
	known    knownType
}

type protoField struct {
	name    name
	aliases []name // its name in JSON, if that differs by more than case
	index   int
	number  protowire.Number
	kind    protoreflect.Kind
	wire    protowire.Type
	oneof   int // counted from 1
	message *protoMessage

	isList, isMap, required bool
	mustBeUTF8              bool

	symbols    map[int32][]byte
	closedEnum bool

	// absent is the value that a reader sees without the field, if hasDefault.
	absent     occurrence
	hasDefault bool
}

// Protobuf returns the schema of a compiled file. If message is not empty, the schema has that one alone.
func Protobuf(file protoreflect.FileDescriptor, message string) (*Schema, error) {
	seen := protoMessages{}
	all := seen.convertAll(file.Messages())
	if len(all) == 0 || slices.Contains(all, nil) {
		return nil, fmt.Errorf("%.100q defines no message, or a map's entry with no map", file.Path())
	}
	if message == "" {
		return &Schema{messages: all}, nil
	}
	for _, full := range []string{string(file.Package()) + "." + message, strings.TrimPrefix(message, ".")} {
		if m := seen[protoreflect.FullName(full)]; m != nil {
			return &Schema{messages: []*protoMessage{m}}, nil
		}
	}
	return nil, fmt.Errorf("%.100q defines no message %.100q", file.Path(), message)
}

type protoMessages map[protoreflect.FullName]*protoMessage

func (seen protoMessages) convertAll(list protoreflect.MessageDescriptors) []*protoMessage {
	messages := make([]*protoMessage, list.Len())
	for i := range list.Len() {
		if d := list.Get(i); !d.IsMapEntry() {
			messages[i] = seen.convert(d)
		}
	}
	return messages
}

func (seen protoMessages) convert(d protoreflect.MessageDescriptor) *protoMessage {
	if m := seen[d.FullName()]; m != nil {
		return m
	}
	m := &protoMessage{byNumber: map[protowire.Number]*protoField{}, names: roster{}, oneofs: d.Oneofs().Len(), known: recognize(d)}
	seen[d.FullName()] = m
	for i := range d.Fields().Len() {
		f := seen.field(d.Fields().Get(i))
		f.index, m.byNumber[f.number], m.fields = i, f, append(m.fields, f)
		m.names.add(f.name, f.aliases)
	}
	m.nested = seen.convertAll(d.Messages())
	return m
}

func (seen protoMessages) field(d protoreflect.FieldDescriptor) *protoField {
	f := &protoField{
		name: newName(string(d.Name())), number: d.Number(), kind: d.Kind(), wire: wireType(d.Kind()),
		isList: d.IsList(), isMap: d.IsMap(), required: d.Cardinality() == protoreflect.Required,
		mustBeUTF8: d.Kind() == protoreflect.StringKind && d.Syntax() == protoreflect.Proto3,
	}
	if !strings.EqualFold(d.JSONName(), string(d.Name())) {
		f.aliases = []name{newName(d.JSONName())}
	}
	if oneof := d.ContainingOneof(); oneof != nil {
		f.oneof = oneof.Index() + 1
	}
	if d.Message() != nil {
		f.message = seen.convert(d.Message())
		return f
	}
	if enum := d.Enum(); enum != nil {
		f.symbols, f.closedEnum = map[int32][]byte{}, enum.IsClosed()
		for i := enum.Values().Len() - 1; i >= 0; i-- { // of two names for a number, the first counts
			value := enum.Values().Get(i)
			f.symbols[int32(value.Number())], f.absent.n = []byte(value.Name()), uint64(value.Number())
		}
	}
	if f.hasDefault = !d.HasPresence() || d.HasDefault() && f.oneof == 0; d.HasDefault() {
		f.absent = encodeDefault(f.kind, d.Default())
	}
	return f
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

func encodeDefault(kind protoreflect.Kind, v protoreflect.Value) (o occurrence) {
	switch v := v.Interface().(type) {
	case bool:
		o.n = protowire.EncodeBool(v)
	case string:
		o.data = []byte(v)
	case []byte:
		o.data = v
	case float32:
		o.n = uint64(math.Float32bits(v))
	case float64:
		o.n = math.Float64bits(v)
	case protoreflect.EnumNumber:
		o.n = uint64(v)
	case int32:
		o.n = encodeInteger(kind, int64(v))
	case int64:
		o.n = encodeInteger(kind, v)
	case uint32:
		o.n = uint64(v)
	case uint64:
		o.n = v
	}
	return o
}

func encodeInteger(kind protoreflect.Kind, n int64) uint64 {
	if kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(n)
	}
	return uint64(n)
}
