package through

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload/schema"
)

func TestRowThatNamesItsSchemaInAHeaderIsAnError(t *testing.T) {
	r := begin(t, selection{Where: "a = 1"}, &catalog.Stream{Payload: catalog.Payload{Format: catalog.JSONSchema}})
	row := rowOf("\x00\x00\x00\x00\x07" + `{"a":1}`)
	row.Headers.Add("__value_schema_id", []byte{1})
	if selected, err := r.Select(row); selected || !errors.Is(err, schema.ErrIDInHeader) {
		t.Errorf("got %v, %v", selected, err)
	}
}
