package payload

import (
	"bytes"
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

// These tests are of a reader whose schema is not the one that the payload names.

// refusedAt checks a compiled filter and OPA's check alike.
func refusedAt(t *testing.T, c Codec, doc []byte, want error, paths ...expr.Path) {
	t.Helper()
	plan, err := c.Plan(Spec{Fields: paths})
	if err == nil {
		err = plan.Scan(new(Scanner), doc)
	}
	if checked := c.Check(doc, paths); !errors.Is(err, want) || !errors.Is(checked, want) {
		t.Errorf("%q at %v: got %v, and from Check %v; want %v", doc, paths, err, checked, want)
	}
}

// A service built with an old schema passes on the fields that it does not know, under its own id.
func TestFieldThatTheWritersSchemaLacksSlipsPastNoMaskOrFilter(t *testing.T) {
	old, _ := protoSchema(t, `syntax = "proto3"; message Order { int64 id = 1; Customer customer = 3; } message Customer { string name = 1; }`)
	doc := order(t, `id: 1 card_number: "kept" customer {name: "Ann" ssn: "123-45-6789"}`)
	out, err := hide(old.Bare(), doc, masks(mask("customer.ssn", Redact)))
	if want := order(t, `id: 1 card_number: "kept" customer {name: "Ann"}`); !bytes.Equal(out, want) {
		t.Errorf("got %q, %v", out, err)
	}
	refusedAt(t, old.Bare(), doc, ErrAmbiguous, path("customer", "ssn"))
	refusedAt(t, old.Bare(), doc, nil, path("customer", "name"))
	refusedAt(t, old.Bare(), order(t, `customer {name: "Ann"}`), nil, path("customer", "ssn"))
}

func TestRuleThatKnowsAFieldOnlyByAnAliasIsNotToldThatItIsMissing(t *testing.T) {
	protobuf, _ := orders(t)
	for _, c := range []struct {
		codec       Codec
		doc         []byte
		name, alias string
	}{
		{payments(t).Bare(), testdata(t, "payment.avro"), "card", "pan"},
		{protobuf.Bare(), order(t, fullOrder), "card_number", "cardNumber"},
	} {
		refusedAt(t, c.codec, c.doc, ErrAmbiguous, path(c.alias))
		refusedAt(t, c.codec, c.doc, nil, path(c.alias), path(c.name))
	}
	reused := avroSchema(t, `{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","aliases":["a"],"type":"int"}]}`)
	refusedAt(t, reused.Bare(), []byte{2, 4}, nil, path("a"))
}

// Java and C++ set such a number aside, and so keep the member before it. Go does not.
func TestNumberOutsideAClosedEnumCancelsNoMemberOfItsOneof(t *testing.T) {
	schema, _ := protoSchema(t, `syntax = "proto2"; message M { oneof o { string level = 1; Kind kind = 2; } enum Kind { A = 1; } }`)
	refusedAt(t, schema.Bare(), []byte("\x0a\x06secret\x10\x09"), ErrAmbiguous, path("level"))
	refusedAt(t, schema.Bare(), []byte("\x0a\x06secret\x10\x01"), nil, path("level"))
	refusedAt(t, schema.Bare(), []byte("\x10\x09"), nil, path("level"))
}
