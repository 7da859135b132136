package payload

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/weirproxy/weir/internal/expr"
)

const fullOrder = `id: -9007199254740993 card_number: "4111111111111111" customer {name: "Ann" ssn: "123-45-6789" age: 41}
	sizes: [-1, 300] others {name: "Bo" ssn: "987"} tags {key: "ssn" value: "555"} tags {key: "tier" value: "gold"}
	phone: "0123" state: PAID at {seconds: 1709164800 nanos: 5} email {value: "ann@example.com"}
	extra {fields {key: "ssn" value {string_value: "777"}} fields {key: "l" value {list_value {values {number_value: 1.5} values {null_value: NULL_VALUE}}}}}
	attachment {type_url: "t" value: "v"} blob: "\000\377" price: 0.1 account: 18446744073709551615 by_seat {key: -3 value {ssn: "333"}}`

var compiled sync.Map

func protoSchema(t testing.TB, text string) (*Schema, protoreflect.MessageDescriptor) {
	t.Helper()
	file, ok := compiled.Load(text)
	if !ok {
		source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"s.proto": text})}
		files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(t.Context(), "s.proto")
		if err != nil {
			t.Fatal(err)
		}
		file, _ = compiled.LoadOrStore(text, files[0])
	}
	schema, err := Protobuf(file.(protoreflect.FileDescriptor), "")
	if err != nil {
		t.Fatal(err)
	}
	return schema, file.(protoreflect.FileDescriptor).Messages().Get(0)
}

func orders(t testing.TB) (*Schema, protoreflect.MessageDescriptor) {
	return protoSchema(t, string(testdata(t, "order.proto")))
}

// encode has the library write a message that is given in its text format.
func encode(t testing.TB, d protoreflect.MessageDescriptor, text string) []byte {
	t.Helper()
	m := dynamicpb.NewMessage(d)
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	b, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return b
}

// order concatenates orders, which readers take for one, merged.
func order(t testing.TB, texts ...string) (b []byte) {
	_, d := orders(t)
	for _, text := range texts {
		b = append(b, encode(t, d, text)...)
	}
	return b
}

// rewritten has the library read b and write it again, with each field once.
func rewritten(t testing.TB, d protoreflect.MessageDescriptor, b []byte) []byte {
	t.Helper()
	m := dynamicpb.NewMessage(d)
	if err := proto.Unmarshal(b, m); err != nil {
		t.Fatalf("the library does not read %q: %v", b, err)
	}
	b, _ = proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return b
}

var unknownField = protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "newer")

func TestProtobufIsReadAsItsReadersSeeIt(t *testing.T) {
	schema, _ := orders(t)
	for text, want := range map[string]string{
		fullOrder: `{"account":18446744073709551615,"at":"2024-02-29T00:00:00.000000005Z","attachment":{"type_url":"t","value":"dg=="},"blob":"AP8=",` +
			`"by_seat":{"-3":{"age":0,"name":"","ssn":"333"}},"card_number":"4111111111111111","customer":{"age":41,"name":"Ann","ssn":"123-45-6789"},` +
			`"email":"ann@example.com","extra":{"l":[1.5,null],"ssn":"777"},"id":-9007199254740993,"others":[{"age":0,"name":"Bo","ssn":"987"}],` +
			`"phone":"0123","price":0.1,"sizes":[-1,300],"state":"PAID","tags":{"ssn":"555","tier":"gold"}}`,
		"": `{"account":0,"blob":"","by_seat":{},"card_number":"","id":0,"others":[],"price":0,"sizes":[],"state":"OPEN","tags":{}}`,
	} {
		decoded := mustDecode(t, schema.Bare(), order(t, text))
		if got := asJSON(decoded); got != want {
			t.Errorf("got %s", got)
		}
		fieldsAgree(t, schema.Bare(), order(t, text), decoded, nil)
	}
}

func TestMaskedProtobufFitsItsSchemaAndKeepsTheRest(t *testing.T) {
	schema, d := orders(t)
	codec, doc := schema.Bare(), append(order(t, fullOrder), unknownField...)
	for _, c := range []struct {
		want string
		spec Spec
	}{
		{`{"card_number":"","customer":"gone","phone":"gone"}`, masks(mask("card_number", Remove), mask("customer", Null), mask("phone", Null))},
		{`{"at":"gone","card_number":"***","email":"***","price":0,"state":"OPEN"}`,
			masks(mask("cardNumber", Redact), mask("email", Redact), mask("price", Redact), mask("state", Redact), mask("at", Redact))},
		{`{"customer":{"age":41,"name":"Ann","ssn":"***89"},"email":"***om"}`, masks(mask("Customer.SSN", KeepLast), mask("email", KeepLast))},
		{`{"others":[{"age":0,"name":"Bo","ssn":""}],"sizes":[0,0]}`, masks(mask("others.ssn", Remove), mask("sizes[*]", Redact))},
		{`{"others":[],"sizes":[],"tags":{"tier":"gold"}}`, masks(mask("others[*]", Remove), mask("sizes", Null), mask("tags.ssn", Remove))},
		{`{"by_seat":{"-3":{"age":0,"name":"","ssn":"***"}},"tags":{"ssn":"","tier":"gold"}}`, masks(mask("by_seat.*.ssn", Redact), mask("tags.ssn", Null))},
		{`{"extra":{"l":[null,null],"ssn":"***77"}}`, masks(mask("extra.ssn", KeepLast), mask("extra.l[*]", Null))},
		{`{"extra":{"l":"***"}}`, masks(mask("extra.ssn", Remove), mask("extra.l", Redact))},
		{`{}`, masks(mask("customer.absent", Null), mask("agent.ssn", Hash))},
	} {
		out, err := hide(codec, doc, c.spec)
		if err != nil || !bytes.HasSuffix(out, unknownField) {
			t.Fatalf("%s: got %q, %v", c.want, out, err)
		}
		if got := changes(mustDecode(t, codec, doc), mustDecode(t, codec, rewritten(t, d, out))); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	out, _ := hide(codec, doc, only("id", "customer.name", "tags.tier", "extra.l"))
	want := order(t, `id: -9007199254740993 customer {name: "Ann"} tags {key: "tier" value: "gold"}
		extra {fields {key: "l" value {list_value {values {number_value: 1.5} values {null_value: NULL_VALUE}}}}}`)
	if !bytes.Equal(out, want) {
		t.Errorf("the allow list left %q", out)
	}
}

func TestNoOccurrenceOfAMaskedFieldIsLeft(t *testing.T) {
	schema, _ := orders(t)
	doc := order(t, `card_number: "hush" customer {ssn: "hush"} agent {name: "hush"}`, `card_number: "hush" customer {name: "Ann"} phone: "hush"`)
	out, err := hide(schema.Bare(), doc, masks(mask("card_number", Redact), mask("customer.ssn", Hash), mask("phone", Remove)))
	if err != nil || bytes.Contains(out, []byte("hush")) || !bytes.Contains(out, []byte("Ann")) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestDefaultThatWasLeftOutIsMaskedToo(t *testing.T) {
	schema, _ := orders(t)
	out, _ := hide(schema.Bare(), []byte{}, masks(mask("card_number", Redact), mask("id", Hash), mask("blob", Remove), mask("phone", Redact)))
	zero, _ := hide(JSON, []byte("0"), masks(Mask{Kind: Hash}))
	if want := order(t, `card_number: "***" id: `+string(zero)); !bytes.Equal(out, want) {
		t.Errorf("got %q, want %q", out, want)
	}
}

// R7
func TestProtobufMaskThatCannotFitGivesNoValueAndTryForetellsIt(t *testing.T) {
	schema, _ := orders(t)
	for _, m := range []Mask{
		mask("price", Hash), mask("id", KeepLast), mask("customer.age", Hash), mask("customer", Hash), mask("sizes[*]", Hash),
		mask("tags", KeepLast), mask("at", Hash), mask("blob.ssn", Redact), mask("attachment.ssn", Redact),
	} {
		if out, err := hide(schema.Bare(), order(t, fullOrder), masks(m)); out != nil || !errors.Is(err, ErrCannotMask) {
			t.Errorf("%v: got %q, %v", m, out, err)
		}
		if misfits := schema.Try(masks(m)); len(misfits) != 1 || !misfits[0].Withholds {
			t.Errorf("%v: Try says %v", m, misfits)
		}
	}
}

func TestProto2KeepsRequiredFieldsDefaultsAndGroups(t *testing.T) {
	schema, d := protoSchema(t, `syntax = "proto2";
		message M {
			required string name = 1; required Inner inner = 2; optional sint32 level = 3 [default = -5]; optional Kind kind = 4;
			optional group Extra = 5 { optional string ssn = 6; }
			message Inner { required Kind kind = 1; }
			enum Kind { A = 3; B = 4; }
		}`)
	doc := encode(t, d, `name: "Ann" inner {kind: B} Extra {ssn: "1234"}`)
	out, err := hide(schema.Bare(), doc, masks(mask("name", Remove), mask("inner", Null), mask("extra.ssn", KeepLast)))
	if err != nil {
		t.Fatal(err)
	}
	if got := asJSON(mustDecode(t, schema.Bare(), rewritten(t, d, out))); got != `{"extra":{"ssn":"***34"},"inner":{"kind":"A"},"level":-5,"name":""}` {
		t.Errorf("got %s", got)
	}
	if _, err := read(schema.Bare(), append(doc, 4<<3, 9), path("kind")); !errors.Is(err, ErrNoMeaning) {
		t.Errorf("a number outside a closed enum: %v", err)
	}
}

func TestFrameNamesItsMessage(t *testing.T) {
	schema, _ := orders(t)
	for indexes, want := range map[string]string{
		"\x02\x02":     "name", // Customer
		"\x04\x00\x00": "sku",  // Order.Line, as Java counts
		"\x04\x00\x06": "text", // Order.Note, as Python counts: after two maps' entries
		"\x02\x04":     "",
		"\x01":         "",
		"\x04\x02\x00": "",
	} {
		v, err := framed(schema).Decode(frame([]byte(indexes + "\x0a\x01x")...))
		if fields, _ := v.(map[string]any); want != "" && fields[want] != "x" || want == "" && !errors.Is(err, errMessageIndex) {
			t.Errorf("%q: got %v, %v", indexes, v, err)
		}
	}
	twoWays, _ := protoSchema(t, `syntax = "proto3"; message M { map<string, string> m = 1; message A {} message B {} }`)
	if _, err := framed(twoWays).Decode(frame(4, 0, 2)); !errors.Is(err, errMessageIndex) {
		t.Errorf("an index that names two messages: %v", err)
	}
	if out, _ := hide(framed(schema), frame(0, 0x12, 1, 'x'), masks(mask("card_number", Remove))); !bytes.Equal(out, frame(0)) {
		t.Errorf("the frame became %q", out)
	}
	if out, err := hide(schema.Bare(), []byte{0x12, 1, 'x'}, masks(mask("card_number", Remove))); out == nil || len(out) > 0 {
		t.Errorf("an empty message became %#v, %v", out, err)
	}
}

func TestMalformedProtobufIsRefused(t *testing.T) {
	schema, _ := orders(t)
	for doc, want := range map[string]error{
		"\x08": ErrNotProtobuf, "\x12\x05x": ErrNotProtobuf, "\x12\x01\xff": ErrNotProtobuf, "\x1a\x01\x08": ErrNotProtobuf, "\x22\x01\x80": ErrNotProtobuf,
		"\x0a\x01x":            ErrNotProtobuf, // a string where the id should be
		string(frame(0, 8, 1)): ErrFramed,      // R4
	} {
		if err := schema.Bare().Check([]byte(doc), nil); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", doc, err, want)
		}
	}
	nested, _ := protoSchema(t, `syntax = "proto3"; message M { M m = 1; }`)
	var doc []byte
	for range MaxDepth + 2 {
		doc = protowire.AppendBytes([]byte{0x0a}, doc)
	}
	if err := nested.Bare().Check(doc, []expr.Path{nil}); !errors.Is(err, ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

var orderSpecs = []Spec{
	{}, only("customer.name", "tags.a", "agent", "extra.a.b", "by_seat.*.age"),
	masks(mask("phone", Remove), mask("customer.ssn", Redact), mask("sizes[*]", Null), mask("tags.a", KeepLast), mask("email", Hash)),
	masks(mask("agent", Null), mask("extra.*", Redact), mask("others.name", Remove), mask("by_seat.1", Remove)),
}

// agreeWithProtobufLibrary checks that it makes no difference whether the library has merged and tidied a message first.
func agreeWithProtobufLibrary(t testing.TB, codec Codec, d protoreflect.MessageDescriptor, doc []byte) {
	decoded, err := codec.Decode(doc)
	if err != nil {
		return
	}
	fieldsAgree(t, codec, doc, decoded, nil)
	tidy := rewritten(t, d, doc)
	for _, spec := range orderSpecs {
		out, err := hide(codec, doc, spec)
		if err != nil {
			continue
		}
		want, _ := hide(codec, tidy, spec)
		for _, out := range [][]byte{out, rewritten(t, d, out)} {
			if got, want := asJSON(mustDecode(t, codec, out)), asJSON(mustDecode(t, codec, want)); got != want {
				t.Fatalf("%q under %v:\n got %s\nwant %s", doc, spec, got, want)
			}
		}
	}
}

func TestConcatenatedMessagesMergeAsInTheLibrary(t *testing.T) {
	schema, d := orders(t)
	pieces := [][]byte{unknownField, {4 << 3, 5}, []byte("\x32\x03\x0a\x01a")} // a size that is not packed, and a tag with no value
	for _, text := range []string{
		`id: 1`, `id: 2`, `customer {name: "a"}`, `customer {ssn: "b"}`, `sizes: [1, 2]`, `phone: "c"`, `agent {name: "d"}`, `agent {age: 5}`,
		`tags {key: "a" value: "efg"}`, `tags {key: "a" value: "hij"}`, `secret: false`, `at {seconds: 5}`, `at {nanos: 6}`, `email {}`, `email {value: "k"}`,
		`extra {fields {key: "a" value {struct_value {fields {key: "c" value {bool_value: true}}}}}}`, `by_seat {key: 1 value {age: 2}}`, `others {name: "l"}`,
	} {
		pieces = append(pieces, order(t, text))
	}
	rapid.Check(t, func(r *rapid.T) {
		doc := slices.Concat(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(r, "pieces")...)
		mustDecode(t, schema.Bare(), doc)
		agreeWithProtobufLibrary(t, schema.Bare(), d, doc)
	})
}

func FuzzProtobuf(f *testing.F) {
	schema, d := orders(f)
	f.Add(order(f, fullOrder))
	f.Add(order(f, `agent {name: "a"}`, `phone: "b"`, `agent {age: 1} tags {key: "a" value: "bcd"}`))
	f.Fuzz(func(t *testing.T, doc []byte) { agreeWithProtobufLibrary(t, schema.Bare(), d, doc) })
}
