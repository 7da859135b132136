package view

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload/schema"
)

func TestRuleOverAnXMLListIsRefusedUntilTheListIsNamed(t *testing.T) {
	unnamed := catalog.Stream{Payload: catalog.Payload{Format: catalog.XML}}
	named := catalog.Stream{Payload: catalog.Payload{Format: catalog.XML, Lists: []string{"tag"}}}
	for _, secret := range []string{
		`"secret" in $value.a.tag`,
		`$value.a.tag[_] == "secret"`,
		`{ some t in $value.a.tag; startswith(t, "sec") }`,
		`{ a := $value.a; some t in a.tag; t == "secret" }`,
		`{ every t in $value.a.tag { t == "secret" } }`,
		`count([t | some t in $value.a.tag; t == "secret"]) > 0`,
		`"x" in $value.a["tag@kind"]`,
	} {
		rules := "restricted := true\nvisible if not secret\nsecret if " + secret
		if _, err := tryView(t, unnamed, rules); err == nil || !strings.Contains(err.Error(), `"tag"`) {
			t.Errorf("%s: got %v", secret, err)
		}
		v := viewOf(t, named, rules)
		const open = `<a><tag kind="y">open</tag></a>`
		if got, other := outcome(v, valued(`<a><tag kind="x">secret</tag></a>`)), outcome(v, valued(open)); got != "hidden" || other != open {
			t.Errorf("%s: got %s and %s", secret, got, other)
		}
	}
	viewOf(t, unnamed, "restricted := true\n"+`visible if $value.a.tag in {"open", "public"}`)
}

func TestRecordThatNamesItsSchemaInAHeaderIsWithheld(t *testing.T) {
	v := viewOf(t, catalog.Stream{Payload: catalog.Payload{Format: catalog.JSONSchema}}, "restricted := true\n"+`visible if $value.a == 1`)
	row := rowOf(keyed("", "\x00\x00\x00\x00\x07"+`{"a":1}`, "__value_schema_id=\x01"))
	if visible, err := v.Show(new(Scratch), row); visible || !errors.Is(err, schema.ErrIDInHeader) {
		t.Errorf("got %v, %v", visible, err)
	}
}
