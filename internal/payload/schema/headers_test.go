package schema

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestSchemaIdInAHeaderIsRefusedWhereASchemaDecidesTheFields(t *testing.T) {
	for _, c := range []struct {
		catalog.Payload
		header string
		want   error
	}{
		{catalog.Payload{Format: catalog.Avro}, "__value_schema_id", ErrIDInHeader},
		{catalog.Payload{Format: catalog.JSONSchema}, "__value_schema_id", ErrIDInHeader},
		{catalog.Payload{Format: catalog.Protobuf, Envelope: catalog.Debezium}, "__key_schema_id", ErrIDInHeader},
		{catalog.Payload{Format: catalog.Avro}, "__key_schema_id", nil},
		{catalog.Payload{}, "__value_schema_id", nil},
	} {
		var headers record.Headers
		headers.Add(c.header, []byte{1})
		if err := CheckHeaders(&c.Payload, headers); !errors.Is(err, c.want) {
			t.Errorf("%s under %v: got %v", c.header, c.Payload, err)
		}
	}
}
