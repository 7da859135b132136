package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

func path(names ...string) (p expr.Path) {
	for _, name := range names {
		p = append(p, expr.Member(name))
	}
	return p
}

func mask(field string, kind MaskKind) Mask {
	field, each := strings.CutSuffix(field, "[*]")
	return Mask{Path: strings.Split(field, "."), Each: each, Kind: kind, Keep: 2}
}

func jsonPlan(fields []expr.Path, masks []Mask) *Plan {
	p, _ := JSON.Plan(Spec{Fields: fields, Masks: masks})
	return p
}

func masked(doc string, masks ...Mask) (string, error) {
	var s Scanner
	_ = jsonPlan(nil, masks).Scan(&s, []byte(doc)) // Masked repeats the error
	out, err := s.Masked()
	return string(out), err
}

func TestMaskChangesOnlyItsField(t *testing.T) {
	for _, c := range []struct {
		doc, want string
		masks     []Mask
	}{
		{`{ "n" : 1.50e+3 , "a" : {"x":1} }`, `{ "n" : 1.50e+3 , "a" : "***" }`, []Mask{mask("a", Redact)}},
		{`{"\u0041":1}`, `{"\u0041":null}`, []Mask{mask("a", Null)}},
		{`{"ſKı":1}`, `{"ſKı":null}`, []Mask{mask("SKI", Null)}},
		{`{"x":1, "a":2,"y":"z",  "a2":3}`, `{"x":1,"y":"z"}`, []Mask{mask("a", Remove), mask("a2", Remove)}},
		{`{"x":1,"":2,"y":3}`, `{"x":1,"":null,"y":3}`, []Mask{mask("", Null)}},
		{`{"a":1}`, `{}`, []Mask{mask("a", Remove)}},
		{`{"a":1, "b":2, "c":3}`, `{"c":3}`, []Mask{mask("a", Remove), mask("b", Remove)}},
		{`{"a":1, "b":2, "c":3}`, `{"a":1}`, []Mask{mask("b", Remove), mask("c", Remove)}},
		{`{"a":1, "b":2, "c":3}`, `{"b":null}`, []Mask{mask("a", Remove), mask("b", Null), mask("c", Remove)}},
		{`[{"a":[{"b":1},[{"B":2}],3,null]}]`, `[{"a":[{"b":null},[{"B":null}],3,null]}]`, []Mask{mask("a.b", Null)}},
		{`{"a":["1234",5678,null,"12"]}`, `{"a":["***34","***78",null,"***"]}`, []Mask{mask("a[*]", KeepLast)}},
		{`{"a":[1, 2, 3]}`, `{"a":[]}`, []Mask{mask("a[*]", Remove)}},
		{`{"a":"1234"}`, `{"a":"***34"}`, []Mask{mask("a[*]", KeepLast)}},
		{`{"a":"x\ud834\udd1e\""}`, `{"a":"***𝄞\""}`, []Mask{mask("a", KeepLast)}},
		{`{"a":"xy\n\\"}`, `{"a":"***\u000a\\"}`, []Mask{mask("a", KeepLast)}},
		{`{"a":"1234"}`, `{"a":"***"}`, []Mask{mask("a", KeepLast), mask("A", Redact)}},
		{`{"a":{"b":true}}`, `{"a":null}`, []Mask{mask("a.b", KeepLast), mask("a", Null)}},
		{`{"x":1,"x":2,"y":{"a":1}}`, `{"x":1,"x":2,"y":{"a":1}}`, []Mask{mask("a", Null)}},
	} {
		if got, err := masked(c.doc, c.masks...); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", c.doc, got, err, c.want)
		}
	}
}

func TestMaskThatDoesNotFitGivesNoValue(t *testing.T) {
	for _, doc := range []string{
		`{"a":{"b":true}}`, `{"a":{"b":["1234"]}}`, `{"a":{"b":{}}}`,
		`{"a":"{\"b\":\"1234\"}"}`, `" [{\"a\":{\"b\":\"1234\"}}]"`,
	} {
		if got, err := masked(doc, mask("a.b", KeepLast)); got != "" || !errors.Is(err, ErrCannotMask) {
			t.Errorf("%s: got %s, %v", doc, got, err)
		}
	}
}

func TestRepeatedNameThatMattersIsAmbiguous(t *testing.T) {
	filter, masks := jsonPlan([]expr.Path{path("a", "b")}, nil), jsonPlan(nil, []Mask{mask("a.b", Null)})
	for _, doc := range []string{
		`{"a":{"b":1,"b":2}}`, `{"a":{"b":1,"B":2}}`, `{"a":{"\u0062":1,"b":2}}`, `{"a":{"b":1},"a":{}}`, `{"A":{},"a":{"b":1}}`,
	} {
		for _, err := range []error{filter.Scan(new(Scanner), []byte(doc)), masks.Scan(new(Scanner), []byte(doc)), JSON.Check([]byte(doc), []expr.Path{path("a")})} {
			if !errors.Is(err, ErrAmbiguous) {
				t.Errorf("%s: got %v", doc, err)
			}
		}
	}
	if err := filter.Scan(new(Scanner), []byte(`{"a":{"B":1}}`)); !errors.Is(err, ErrAmbiguous) {
		t.Errorf("a name in another case: got %v", err)
	}
	if err := JSON.Check([]byte(`{"a":{"b":1},"c":{"p":1,"P":2}}`), []expr.Path{path("a")}); err != nil {
		t.Errorf("a repeat elsewhere: got %v", err)
	}
}

func TestWholeValueIsChecked(t *testing.T) {
	plan := jsonPlan([]expr.Path{path("a")}, nil)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	cases := map[string]error{
		nested(MaxDepth): nil, nested(MaxDepth + 1): ErrTooDeep,
		`{"x":` + strings.Repeat("1", MaxNumberLength+1) + `,"a":1}`: ErrHugeNumber,
		"1e9999": nil, "1e10000": ErrHugeNumber, strings.Repeat("1", MaxNumberLength+1): ErrHugeNumber,
	}
	for _, doc := range []string{
		"", " ", `{"a":1}{"a":2}`, `{"a":1}` + "\x00", `{"a":1,}`, `{"a":1,"b":01}`, `{"a":1,"b":"\x"}`, `{"a":1,"b":tru}`,
		`{"a":1,"b":"` + "\xff" + `"}`, "\"\n\"", "\xef\xbb\xbf{}", `{"a":1`, `[1}`, `{"a"}`, `-`, `1.`, `"\u12"`, `"`,
		`{"x":01,"a":1}`, `{"x":1.,"a":1}`, `{"x":-,"a":1}`, `{"x":,"a":1}`, `{"x":1, }`, `{"x":"y""a":1}`, `{"x":1,`, `{"x": `,
	} {
		cases[doc] = ErrNotJSON
	}
	for doc, want := range cases {
		if err := plan.Scan(new(Scanner), []byte(doc)); !errors.Is(err, want) {
			t.Errorf("%.40q: got %v, want %v", doc, err, want)
		}
	}
}

func TestFieldsAreReadDecoded(t *testing.T) {
	plan := jsonPlan([]expr.Path{path("s"), {expr.Member("l"), expr.Element(1), expr.Member("n")}, path("l", "0"), path("l")}, nil)
	var s Scanner
	if err := plan.Scan(&s, []byte(`{"\u0073":"A\u0043\ud800ME","l":[0,{"n":-1.50}]}`)); err != nil {
		t.Fatal(err)
	}
	want := []expr.Value{{Kind: expr.String, Text: []byte("AC\uFFFDME")}, {Kind: expr.Number, Text: []byte("-1.50")}, {}, {Kind: expr.Array}}
	if !reflect.DeepEqual(s.fields, want) {
		t.Errorf("got %v", s.fields)
	}
	if err := plan.Scan(&s, []byte(`{}`)); err != nil || s.Field(0).Kind != expr.Undefined {
		t.Errorf("the next value has %v, %v", s.Field(0), err)
	}
}

func TestEveryValidDocumentPassesUnchanged(t *testing.T) {
	names, _ := filepath.Glob("../../../shared/data/json/*.json")
	if len(names) == 0 {
		t.Skip("JSONTestSuite's documents are not beside the repository")
	}
	for _, name := range names {
		doc, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := masked(string(doc), mask("secret", Redact)); got != string(doc) || err != nil {
			t.Errorf("%s whole: got %s, %v", name, got, err)
		}
		if got, err := masked(`{"v":`+string(doc)+`,"secret":1}`, mask("secret", Remove), mask("v.secret", Null)); !json.Valid([]byte(got)) ||
			got != `{"v":`+strings.TrimRight(string(doc), " \n")+`}` || err != nil {
			t.Errorf("%s as a field: got %s, %v", name, got, err)
		}
		if err := JSON.Check(doc, []expr.Path{nil}); (err != nil) != strings.Contains(name, "duplicated_key") {
			t.Errorf("%s with every name looked at: got %v", name, err)
		}
		agreeWithStandardLibrary(t, doc)
		agreeWithStandardLibrary(t, append([]byte(`{"s":`), append(bytes.Trim(doc, "[] \n"), '}')...))
	}
}

func FuzzScanAgreesWithStandardLibrary(f *testing.F) {
	for _, doc := range []string{
		`{"s":"a\u00e9\ud834\udd1e long enough", "a":1, "b":[{"c":2,"d":3},[{"C":4}]]}`, `[{"a":[1.5e3,true,null]},{"b":{"c":{}}}]`,
		`{"a":1,"x":-0.5, "y": "z","a2":10,"s":"t","w":1e3,"v":0}`,
	} {
		f.Add([]byte(doc))
	}
	f.Fuzz(agreeWithStandardLibrary)
}

func agreeWithStandardLibrary(t *testing.T, doc []byte) {
	var s Scanner
	err := jsonPlan([]expr.Path{path("s")}, []Mask{mask("a", Remove), mask("b.c", Remove)}).Scan(&s, doc)
	if valid := json.Valid(doc) && utf8.Valid(doc); err == nil && !valid || valid && errors.Is(err, ErrNotJSON) {
		t.Fatalf("%q: got %v, but valid is %v", doc, err, valid)
	}
	out, err := s.Masked()
	if err != nil {
		return
	}
	want := decode(t, doc)
	if object, ok := want.(map[string]any); ok {
		if text, ok := object["s"].(string); ok && text != string(s.Field(0).Text) {
			t.Fatalf("%q: read %q, want %q", doc, s.Field(0).Text, text)
		}
	}
	remove(want, "a")
	remove(want, "b", "c")
	if !reflect.DeepEqual(decode(t, out), want) {
		t.Fatalf("%q: masked to %q", doc, out)
	}
}

func decode(t *testing.T, doc []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", doc, err)
	}
	return v
}

func remove(v any, names ...string) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			remove(element, names...)
		}
	case map[string]any:
		for name, member := range v {
			switch {
			case !strings.EqualFold(name, names[0]):
			case len(names) == 1:
				delete(v, name)
			default:
				remove(member, names[1:]...)
			}
		}
	}
}
