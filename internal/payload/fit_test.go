package payload

import (
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

const personSchema = `{"type":"object","properties":{"name":{"type":"string"},"age":{"type":"integer"},"meta":{"type":"object"},
	"kin":{"type":"array","items":{"$ref":"#"}},"pet":{"oneOf":[{"type":"null"},{"$ref":"#/$defs/pet"}]}},
	"$defs":{"pet":{"type":"object","properties":{"tame":{"type":"boolean"}}}}}`

func TestTryNamesWhatDoesNotSuitASchema(t *testing.T) {
	protobuf, _ := orders(t)
	person, _ := ParseJSONSchema(personSchema)
	for _, c := range []struct {
		schema *Schema
		spec   Spec
		want   []string
	}{
		{payments(t), Spec{
			Fields: []expr.Path{path("payer", "age"), path("tags", "any"), {expr.Member("parties"), expr.Element(0), expr.Member("age")}, path("parties", "age"), path("Card")},
			Masks:  []Mask{mask("pan", Hash), mask("parties.name", KeepLast), mask("tags.*", Hash), mask("score", Null), mask("day", Redact), mask("crad", Remove)},
			Only:   [][]string{{"parties", "name"}, {"ID"}},
		}, []string{
			"parties.age " + absent.Problem, `Card is spelled "card" in the schema`, "day " + becomesZero.Problem, "crad " + absent.Problem, "ID " + absent.Problem,
		}},
		{protobuf, Spec{
			Fields: []expr.Path{path("extra", "a", "b"), path("by_seat", "1", "age"), path("at", "seconds"), path("cardNumber")},
			Masks:  []Mask{mask("cardNumber", Hash), mask("email", KeepLast), mask("others.ssn", Hash), mask("extra.a", Hash), mask("customer.pin", Null)},
		}, []string{"at.seconds " + absent.Problem, `cardNumber is spelled "card_number" in the schema`, "customer.pin " + absent.Problem}},
		{person, Spec{
			Fields: []expr.Path{path("meta", "any"), path("alias")},
			Masks:  []Mask{mask("kin.kin.name", Redact), mask("age", Hash), mask("pet.tame", Hash)},
		}, []string{"alias " + absent.Problem, "pet.tame " + cannotHold.Problem}},
	} {
		var got []string
		for _, m := range c.schema.Try(c.spec) {
			got = append(got, m.Path+" "+m.Problem)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got  %q\nwant %q", got, c.want)
		}
	}
}

func FuzzJSONSchema(f *testing.F) {
	f.Add(personSchema)
	f.Add(`{"anyOf":[{"$ref":"#"},{"items":{"$ref":"#"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if schema, err := ParseJSONSchema(text); err == nil && len(schema.Try(masks(mask("kin.*.tame", Hash)))) > 1 {
			t.Error("one mask has several misfits")
		}
	})
}
