package payload

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"pgregory.net/rapid"

	"github.com/weirproxy/weir/internal/expr"
)

func avroSchema(t testing.TB, texts ...string) *Schema {
	t.Helper()
	s, err := ParseAvro(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func payments(t testing.TB) *Schema { return avroSchema(t, string(testdata(t, "payment.avsc"))) }

func framed(s *Schema) Codec { return Framed(func(uint32) (*Schema, error) { return s, nil }) }

func frame(body ...byte) []byte { return append([]byte{0, 0, 0, 0, 7}, body...) }

// libraryReads fails unless hamba/avro reads b, to its end.
func libraryReads(t testing.TB, schema avro.Schema, b []byte) {
	t.Helper()
	const sentinel = 0x2a
	reader := avro.NewReader(nil, 0).Reset(append(slices.Clip(b), sentinel))
	if reader.ReadNext(schema); reader.Error != nil || reader.ReadInt() != sentinel/2 {
		t.Fatalf("hamba/avro does not read %q: %v", b, reader.Error)
	}
}

// R5. fastavro wrote the fixture.
func TestAvroIsReadByValue(t *testing.T) {
	const want = `{"amount":123456789012345678901234.5,"at":"1969-12-31T23:59:59.500Z","blob":"AP8=","card":"4111111111111111",` +
		`"day":"2024-02-29","fee":-0.0125,"id":9007199254740993,"note":"hush",` +
		`"parties":[{"age":41,"name":"Ann","trusted":true},{"age":7,"name":"Bo","trusted":false}],"payer":null,` +
		`"ref":"f81d4fae-7dec-11d0-a765-00a0c91e6bf6","score":1.5,"state":"PAID","tags":{"ssn":"123-45-6789","tier":"gold"}}`
	codec, doc := framed(payments(t)), frame(testdata(t, "payment.avro")...)
	decoded := mustDecode(t, codec, doc)
	if got := asJSON(decoded); got != want {
		t.Errorf("got %s", got)
	}
	fieldsAgree(t, codec, doc, decoded, nil)
}

// R5
func TestMaskedAvroFitsItsSchemaAndKeepsTheRest(t *testing.T) {
	codec, doc := payments(t).Bare(), testdata(t, "payment.avro")
	library := avro.MustParse(string(testdata(t, "payment.avsc")))
	allowed := only("id", "card", "amount", "fee", "day", "at", "score", "state", "ref", "parties.name", "tags.tier", "blob")
	for _, c := range []struct {
		want string
		spec Spec
	}{
		{`{"note":null,"score":null}`, masks(mask("note", Null), mask("score", Remove))},
		{`{"note":"***","score":null}`, masks(mask("note", Redact), mask("score", Redact))},
		{`{"amount":0,"day":"1970-01-01","fee":0}`, masks(mask("amount", Redact), mask("fee", Null), mask("day", Remove))},
		{`{"card":"","ref":"` + nilUUID + `","state":"UNKNOWN"}`, masks(mask("card", Remove), mask("ref", Redact), mask("state", Null))},
		{`{"card":"***11","note":"***sh"}`, masks(mask("CARD", KeepLast), mask("note", KeepLast), mask("payer", KeepLast))},
		{`{"card":"***"}`, masks(mask("pan", Redact))},
		{`{"parties":[{"age":0,"name":"***","trusted":true},{"age":0,"name":"***","trusted":false}]}`, masks(mask("parties.name", Redact), mask("parties.age", Remove))},
		{`{"parties":[],"tags":{"tier":"gold"}}`, masks(mask("parties[*]", Remove), mask("tags.SSN", Remove))},
		{`{"tags":{"ssn":"***89","tier":"***ld"}}`, masks(mask("tags.*", KeepLast))},
		{`{}`, masks(mask("absent.field", Null), mask("payer.name", Redact))},
		{`{"note":null,"parties":[{"age":0,"name":"Ann","trusted":false},{"age":0,"name":"Bo","trusted":false}],"tags":{"tier":"gold"}}`, allowed},
	} {
		out, err := hide(codec, doc, c.spec)
		if err != nil {
			t.Fatal(c.want, err)
		}
		libraryReads(t, library, out)
		if got := changes(mustDecode(t, codec, doc), mustDecode(t, codec, out)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	if out, _ := hide(codec, doc, masks(mask("card", Redact))); string(out) != strings.Replace(string(doc), "\x204111111111111111", "\x06***", 1) {
		t.Errorf("other bytes changed: %q", out)
	}
}

// R7
func TestAvroMaskThatCannotFitGivesNoValueAndTryForetellsIt(t *testing.T) {
	schema := payments(t)
	for _, m := range []Mask{
		mask("amount", Hash), mask("fee", KeepLast), mask("id", KeepLast), mask("at", Hash), mask("state", Hash), mask("ref", KeepLast),
		mask("parties.age", Hash), mask("parties", Hash), mask("score", KeepLast), mask("blob.ssn", Redact),
	} {
		if out, err := hide(schema.Bare(), testdata(t, "payment.avro"), masks(m)); out != nil || !errors.Is(err, ErrCannotMask) {
			t.Errorf("%v: got %q, %v", m, out, err)
		}
		if misfits := schema.Try(masks(m)); len(misfits) != 1 || !misfits[0].Withholds {
			t.Errorf("%v: Try says %v", m, misfits)
		}
	}
}

// R4
func TestAvroWithTheWrongFramingIsRefusedAndSaysSo(t *testing.T) {
	doc := testdata(t, "payment.avro")
	if _, err := framed(payments(t)).Decode(doc); !errors.Is(err, ErrNotFramed) {
		t.Errorf("with no frame: %v", err)
	}
	if _, err := payments(t).Bare().Decode(frame(doc...)); !errors.Is(err, ErrFramed) {
		t.Errorf("with a frame: %v", err)
	}

	// Here the frame reads as four nulls and a length, which the rest happens to have.
	nullable := avroSchema(t, `{"type":"record","name":"R","fields":[{"name":"a","type":["null","int"]},{"name":"b","type":["null","int"]},
		{"name":"c","type":["null","int"]},{"name":"d","type":["null","int"]},{"name":"e","type":"string"}]}`)
	unlucky := []byte{0, 0, 0, 0, 12, 0, 0, 0, 0, 2, 'x'}
	if v, err := nullable.Bare().Decode(unlucky); !nullable.avro.holds(unlucky) || !errors.Is(err, ErrFramed) {
		t.Errorf("a frame was read as %v, %v", v, err)
	}
	if got := asJSON(mustDecode(t, nullable.Bare(), unlucky[5:])); got != `{"a":null,"b":null,"c":null,"d":null,"e":"x"}` {
		t.Errorf("real nulls were read as %s", got)
	}
}

// R6
func TestChangeCaptureSchemaWithBadDefaultsIsRead(t *testing.T) {
	const text = `{"type":"record","name":"Value","namespace":"db.public.my-table","fields":[
		{"name":"price","type":{"type":"bytes","scale":"2","precision":10,"logicalType":"decimal","connect.default":"\u0000"},"default":0.00},
		{"name":"status","type":["null",{"type":"string","connect.default":"new"}],"default":"new"},
		{"name":"count","type":["int","null"],"default":null}]}`
	if _, err := avro.Parse(text); err == nil {
		t.Fatal("a strict parser takes the schema")
	}
	got := asJSON(mustDecode(t, avroSchema(t, text).Bare(), []byte{4, 0x04, 0xd2, 2, 4, 'o', 'k', 2}))
	if got != `{"count":null,"price":12.34,"status":"ok"}` {
		t.Errorf("got %s", got)
	}
}

func TestMalformedOrVastAvroIsRefused(t *testing.T) {
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := 1; i < 40; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i, doubling, i-1)
	}
	const ints = `{"type":"array","items":"int"}`
	for _, c := range []struct {
		schema string
		doc    []byte
		want   error
	}{
		{`"int"`, []byte{2, 2}, ErrNotAvro},
		{`"int"`, binary.AppendVarint(nil, 1<<31), ErrNotAvro},
		{`"boolean"`, []byte{2}, ErrNotAvro},
		{`"string"`, []byte{2, 0xff}, ErrNotAvro},
		{`"bytes"`, []byte{1}, ErrNotAvro},
		{`["null","int"]`, []byte{4}, ErrNotAvro},
		{ints, []byte{1, 4, 2, 0}, ErrNotAvro}, // the block's size is wrong
		{ints, []byte{1, 2, 2, 0}, nil},
		{`{"type":"array","items":"null"}`, append(binary.AppendVarint(nil, 1<<60), 0), ErrTooLarge},
		{doubling, []byte{}, ErrTooLarge},
		{`{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`, []byte{}, ErrTooDeep},
		{`"double"`, binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.Inf(-1))), ErrNoMeaning},
		{`{"type":"map","values":"int"}`, []byte{4, 2, 'k', 2, 2, 'k', 4, 0}, ErrAmbiguous},
	} {
		if err := framed(avroSchema(t, c.schema)).Check(frame(c.doc...), []expr.Path{nil}); !errors.Is(err, c.want) {
			t.Errorf("%.50s of %v: got %v, want %v", c.schema, c.doc, err, c.want)
		}
	}
}

func TestAvroSchemaThatIsWrongSaysHow(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":`: "is JSON", `"Other"`: `"Other" is not defined`, `[]`: "union", `{"type":"record","name":"R"}`: "list of fields",
		`{"type":"enum","name":"E","symbols":[]}`: "symbols", `{"type":"fixed","name":"F","size":-1}`: "size",
		`{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"a","type":"int"}]}`: "twice",
	} {
		if _, err := ParseAvro(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// hamba/avro writes blocks with sizes, here of two items each, and reads what the masks make of them.
func TestAvroMasksAgreeWithMaskingTheLibrarysValue(t *testing.T) {
	const text = `{"type":"array","items":{"type":"record","name":"R","fields":[{"name":"n","type":"long"},
		{"name":"s","type":["null","string"]},{"name":"m","type":{"type":"map","values":{"type":"array","items":"string"}}}]}}`
	type row struct {
		N int64               `avro:"n" json:"n"`
		S *string             `avro:"s" json:"s"`
		M map[string][]string `avro:"m" json:"m"`
	}
	library, schema, codec := avro.Config{BlockLength: 2}.Freeze(), avro.MustParse(text), framed(avroSchema(t, text))
	rows := rapid.SliceOf(rapid.Custom(func(t *rapid.T) row {
		return row{rapid.Int64().Draw(t, "n"), rapid.Ptr(rapid.String(), true).Draw(t, "s"),
			rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SliceOf(rapid.String())).Draw(t, "m")}
	}))
	choices := rapid.SampledFrom([]Mask{
		mask("n", Hash), mask("s", Null), mask("s", Redact), mask("s", Hash), mask("s", KeepLast),
		mask("m.a", Remove), mask("m.b[*]", Remove), mask("m.*[*]", Hash), mask("m.c[*]", Redact),
	})
	rapid.Check(t, func(r *rapid.T) {
		written, spec := rows.Draw(r, "rows"), masks(rapid.SliceOf(choices).Draw(r, "masks")...)
		body, _ := library.Marshal(schema, written)
		fieldsAgree(t, codec, frame(body...), mustDecode(t, codec, frame(body...)), nil)
		out, err := hide(codec, frame(body...), spec)
		var got []row
		if err != nil || library.Unmarshal(schema, out[frameSize:], &got) != nil {
			r.Fatalf("masked to %q, %v", out, err)
		}
		want, _ := hide(JSON, []byte(asJSON(written)), spec)
		if asJSON(mustDecode(t, codec, out)) != asJSON(mustDecode(t, JSON, want)) || asJSON(got) != asJSON(mustDecodeInto[[]row](t, want)) {
			r.Fatalf("got %s, want %s", asJSON(got), want)
		}
	})
}

func mustDecodeInto[T any](t testing.TB, b []byte) (v T) {
	if err := json.Unmarshal(b, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func FuzzAvro(f *testing.F) {
	f.Add(string(testdata(f, "payment.avsc")), testdata(f, "payment.avro"))
	f.Add(`{"type":"map","values":["null","long",{"type":"array","items":"string"}]}`, []byte{2, 2, 'a', 4, 2, 2, 'x', 0, 0})
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		schema, err := ParseAvro(text)
		if err != nil {
			return
		}
		specs := []Spec{masks(mask("*", Redact)), masks(mask("*.*[*]", Remove), mask("card", Hash)), only("parties.name", "a")}
		codec, doc := framed(schema), frame(body...)
		decoded, err := codec.Decode(doc)
		if err == nil && len(asJSON(decoded)) < 2000 {
			fieldsAgree(t, codec, doc, decoded, nil)
		}
		for _, spec := range specs {
			schema.Try(spec)
			if out, err := hide(codec, doc, spec); err == nil {
				if err := codec.Check(out, nil); err != nil && !errors.Is(err, ErrTooLarge) {
					t.Fatalf("masked to %q: %v", out, err)
				}
			}
		}
	})
}
