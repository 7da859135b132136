package main

import (
	"os"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/payload/schema/schematest"
)

func TestCheckFindsTheSchemaVersionThatRenamedAMaskedField(t *testing.T) {
	t.Chdir(t.TempDir())
	registry := schematest.New(t)
	register := func(field string) {
		registry.Register("orders-value", schematest.Schema{Text: `{"type": "record", "name": "Order", "fields": [{"name": "` + field + `", "type": "string"}]}`})
	}
	if err := os.Mkdir("policy", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"weir.yaml":     "gateway: {tls: {cert: c, key: k}}\nschemas: {url: " + registry.URL + "}",
		"catalog.yaml":  "users: [{name: shop}]\nstreams: [{name: orders, owner: shop, format: avro}]",
		"policy/a.rego": "package weir\n" + `masks contains {"field": "card", "kind": "redact"} if input.object.name == "orders"`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	check := func() string {
		var said strings.Builder
		run(t.Context(), strings.Fields("policy check policy --state catalog.yaml --schemas-from weir.yaml"), nil, &said, &said)
		return said.String()
	}
	register("card")
	if said := check(); !strings.Contains(said, "0 errors, 0 warnings") {
		t.Errorf("with the field:\n%s", said)
	}
	register("pan")
	if said := check(); !strings.Contains(said, "card") || !strings.Contains(said, "version 2") {
		t.Errorf("without the field:\n%s", said)
	}
}
