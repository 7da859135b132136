package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

var secret = []byte("a secret for tests")

// The hashes of the fixtures' card and id under secret, by Python's hmac.
const (
	cardHash = "b72e80041b4ce95f134b8a67fc67148c"
	idHash   = "2348194255139047931"
)

func testdata(t testing.TB, name string) []byte {
	b, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func masks(list ...Mask) Spec { return Spec{Masks: list} }

func only(paths ...string) Spec {
	spec := Spec{Only: [][]string{}}
	for _, p := range paths {
		spec.Only = append(spec.Only, strings.Split(p, "."))
	}
	return spec
}

func hide(c Codec, b []byte, spec Spec) ([]byte, error) {
	spec.Secret = secret
	plan, err := c.Plan(spec)
	if err != nil {
		return nil, err
	}
	var s Scanner
	_ = plan.Scan(&s, b) // Masked repeats the error
	return s.Masked()
}

func read(c Codec, b []byte, p expr.Path) (expr.Value, error) {
	plan, _ := c.Plan(Spec{Fields: []expr.Path{p}})
	var s Scanner
	err := plan.Scan(&s, b)
	return s.Field(0), err
}

func mustDecode(t testing.TB, c Codec, b []byte) any {
	t.Helper()
	v, err := c.Decode(b)
	if err != nil {
		t.Fatalf("%q: %v", b, err)
	}
	return v
}

func asJSON(v any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return strings.TrimSpace(out.String())
}

// changes gives as JSON the top-level members of after that differ from before's. "gone" marks one that it lacks.
func changes(before, after any) string {
	changed := map[string]any{}
	for name := range before.(map[string]any) {
		if _, kept := after.(map[string]any)[name]; !kept {
			changed[name] = "gone"
		}
	}
	for name, value := range after.(map[string]any) {
		if was, had := before.(map[string]any)[name]; !had || !reflect.DeepEqual(was, value) {
			changed[name] = value
		}
	}
	return asJSON(changed)
}

// fieldsAgree checks that each field which a Plan reads is what Decode has at its path, and that Check refuses no less.
func fieldsAgree(t testing.TB, c Codec, b []byte, v any, at expr.Path) {
	var want expr.Value
	switch v := v.(type) {
	case map[string]any:
		want.Kind = expr.Object
		for name, member := range v {
			fieldsAgree(t, c, b, member, append(slices.Clip(at), expr.Member(name)))
		}
	case []any:
		want.Kind = expr.Array
		for i, element := range v[:min(len(v), 8)] {
			fieldsAgree(t, c, b, element, append(slices.Clip(at), expr.Element(i)))
		}
	case string:
		want = expr.Value{Kind: expr.String, Text: []byte(v)}
	case json.Number:
		want = expr.Value{Kind: expr.Number, Text: []byte(v)}
	case bool:
		want = expr.Bool(v)
	default:
		want.Kind = expr.Null
	}
	switch got, err := read(c, b, at); {
	case err != nil && (!errors.Is(err, ErrAmbiguous) && !errors.Is(err, ErrNoMeaning) || c.Check(b, []expr.Path{at}) == nil):
		t.Fatalf("%q at %s: only the plan refuses it: %v", b, spell(at), err)
	case err == nil && (got.Kind != want.Kind || !bytes.Equal(got.Text, want.Text)):
		t.Fatalf("%q at %s: the plan reads %d %q, and Decode %v", b, spell(at), got.Kind, got.Text, v)
	}
}

func TestValueHashesAlikeInEveryFormat(t *testing.T) {
	protobuf, _ := orders(t)
	for name, c := range map[string]struct {
		codec Codec
		doc   []byte
		card  string
	}{
		"json":     {JSON, []byte(`{"card":"411111111111111\u0031","id":9007199254740993.0}`), "card"},
		"framed":   {FramedJSON, []byte("\x00\x00\x00\x00\x07" + `{"card":"4111111111111111","id":9007199254740993}`), "card"},
		"avro":     {payments(t).Bare(), testdata(t, "payment.avro"), "card"},
		"protobuf": {protobuf.Bare(), order(t, `id: 9007199254740993 card_number: "4111111111111111"`), "card_number"},
	} {
		out, err := hide(c.codec, c.doc, masks(mask(c.card, Hash), mask("id", Hash)))
		if err != nil {
			t.Fatal(name, err)
		}
		if got := mustDecode(t, c.codec, out).(map[string]any); got[c.card] != cardHash || got["id"] != json.Number(idHash) {
			t.Errorf("%s: the card is %v, and the id %v", name, got[c.card], got["id"])
		}
	}
	if out, _ := hide(XML, []byte(`<card> 4111<![CDATA[1111]]>1111111&#49; </card>`), masks(mask("card", Hash))); string(out) != "<card>"+cardHash+"</card>" {
		t.Errorf("XML gives %s", out)
	}
	if out, _ := hide(Text, []byte("4111111111111111"), masks(Mask{Kind: Hash})); string(out) != cardHash {
		t.Errorf("text gives %s", out)
	}
}

func TestHashDependsOnTheSecretAndNeedsOne(t *testing.T) {
	if _, err := JSON.Plan(masks(mask("a", Hash))); err == nil {
		t.Error("a hash was planned with no secret")
	}
	var s Scanner
	var outputs []string
	for _, key := range []string{"one", "two", "one"} {
		plan, _ := JSON.Plan(Spec{Masks: []Mask{{Kind: Hash}}, Secret: []byte(key)})
		_ = plan.Scan(&s, []byte(`"x"`))
		out, _ := s.Masked()
		outputs = append(outputs, string(out))
	}
	if outputs[0] == outputs[1] || outputs[0] != outputs[2] {
		t.Errorf("got %q", outputs)
	}
}

func TestUUIDHashesToOneUUIDInEitherCase(t *testing.T) {
	const id = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
	lower, _ := hide(Text, []byte(id), masks(Mask{Kind: Hash}))
	upper, _ := hide(Text, []byte(strings.ToUpper(id)), masks(Mask{Kind: Hash}))
	if !isUUID(lower) || string(lower) == id || !bytes.Equal(lower, upper) {
		t.Errorf("got %s and %s", lower, upper)
	}
}

// R7
func TestMaskOnAFieldOfTextIsRefused(t *testing.T) {
	for _, spec := range []Spec{masks(mask("ssn", Redact)), only("name")} {
		if out, err := hide(Text, []byte("name=Ann ssn=123"), spec); out != nil || !errors.Is(err, ErrCannotMask) {
			t.Errorf("got %q, %v", out, err)
		}
	}
}

func TestAllowListHidesWhatItDoesNotName(t *testing.T) {
	withMask := only("a", "b.c")
	withMask.Masks = []Mask{mask("a.x", Redact), mask("b[*]", KeepLast), mask("z", KeepLast)}
	for _, c := range []struct {
		doc, want string
		spec      Spec
	}{
		{`{"new":1,"a":{"x":1e2},"A":2,"b":{"c":1,"d":2},"z":"zzzz"}`, `{"a":{"x":1e2},"b":{"c":1}}`, only("a", "b.c")},
		{`{"b":[{"c":1,"d":2},"hush",null,[{"d":3}]]}`, `{"b":[{"c":1},null,[{}]]}`, only("b.c")},
		{`{"b":"{\"c\":1,\"d\":2}"}`, `{}`, only("b.c")},
		{`{"m":{"k":{"c":1,"d":2},"l":{"d":3,"e":4}}}`, `{"m":{"k":{"c":1},"l":{"e":4}}}`, only("m.*.c", "m.l.e")},
		{`{"a":1}`, `{}`, only()},
		{`"hush"`, `null`, only("a")},
		{`{"a":{"X":1,"y":2},"b":["hush"],"z":"zzzz"}`, `{"a":{"X":"***","y":2},"b":[]}`, withMask},
		{`{"k":{"a":1,"b":2},"l":{"a":3,"b":4}}`, `{"k":{"a":null,"b":2},"l":{"a":null}}`, masks(mask("*.a", Null), mask("l.b", Remove))},
	} {
		if got, err := hide(JSON, []byte(c.doc), c.spec); string(got) != c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", c.doc, got, err, c.want)
		}
	}
}

func TestOverlappingWildcardsAreRefusedQuickly(t *testing.T) {
	var spec Spec
	for i := range 40 {
		path := slices.Repeat([]string{Every}, 40)
		path[i] = fmt.Sprint("f", i)
		spec.Masks = append(spec.Masks, Mask{Path: path})
	}
	if _, err := JSON.Plan(spec); !errors.Is(err, errTooManyPlaces) {
		t.Errorf("got %v", err)
	}
}

func TestFramedJSONKeepsItsFrameAndNeedsOne(t *testing.T) {
	const frame = "\x00\x00\x00\x00\x07"
	if out, err := hide(FramedJSON, []byte(frame+`{"a":1,"b":2}`), masks(mask("a", Remove))); string(out) != frame+`{"b":2}` {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := FramedJSON.Decode([]byte(`{"a":1}`)); !errors.Is(err, ErrNotFramed) {
		t.Errorf("with no frame: %v", err)
	}
	if _, err := JSON.Decode([]byte(frame + `{"a":1}`)); !errors.Is(err, ErrFramed) {
		t.Errorf("with a frame: %v", err)
	}
}

type workload struct {
	name  string
	codec Codec
	doc   []byte
	spec  Spec
}

func workloads(t testing.TB) []workload {
	protobuf, _ := orders(t)
	spec := func(a, b, masked string) Spec {
		return Spec{Fields: []expr.Path{path(strings.Split(a, ".")...), path(strings.Split(b, ".")...)}, Masks: []Mask{mask(masked, Hash)}, Secret: secret}
	}
	return []workload{
		{"json", JSON, []byte(asJSON(mustDecode(t, payments(t).Bare(), testdata(t, "payment.avro")))), spec("state", "fee", "card")},
		{"avro", payments(t).Bare(), testdata(t, "payment.avro"), spec("state", "fee", "card")},
		{"protobuf", protobuf.Bare(), order(t, fullOrder), spec("state", "price", "customer.ssn")},
		{"xml", XML, []byte(strings.TrimPrefix(invoice, declaration)), spec("order.@id", "order.price", "order.customer.ssn")},
	}
}

func TestFilterAndMaskAllocateNothingInAnyFormat(t *testing.T) {
	for _, w := range workloads(t) {
		plan, _ := w.codec.Plan(w.spec)
		var s Scanner
		if n := testing.AllocsPerRun(20, func() {
			_ = plan.Scan(&s, w.doc)
			if out, err := s.Masked(); err != nil || bytes.Equal(out, w.doc) {
				t.Fatal(w.name, "was not masked:", err)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations for each record", w.name, n)
		}
	}
}

func BenchmarkFilterAndMask(b *testing.B) {
	for _, w := range workloads(b) {
		b.Run(w.name, func(b *testing.B) {
			plan, _ := w.codec.Plan(w.spec)
			var s Scanner
			b.SetBytes(int64(len(w.doc)))
			b.ReportAllocs()
			for b.Loop() {
				_ = plan.Scan(&s, w.doc)
				if _, err := s.Masked(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
