package schema

import (
	"errors"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// ErrIDInHeader refuses a record for good.
var ErrIDInHeader = errors.New("the record names its schema in a header, and Weir reads only an id that comes before the payload\n" +
	"hint: set the producer's schema.id.serializer back to its default, the prefix")

// CheckHeaders refuses a record that names a schema in a header. Confluent's deserializers
// prefer that to a frame, so they would read other fields out of the bytes than a codec does.
func CheckHeaders(p *catalog.Payload, headers record.Headers) error {
	if len(headers.Encoded) == 0 {
		return nil
	}
	inKey, inValue := hasSchema(p.Keys()), hasSchema(p.Values())
	if !inKey && !inValue {
		return nil
	}
	for name := range headers.All() {
		if inKey && string(name) == "__key_schema_id" || inValue && string(name) == "__value_schema_id" {
			return ErrIDInHeader
		}
	}
	return nil
}

func hasSchema(f catalog.Format) bool {
	return f == catalog.Avro || f == catalog.Protobuf || f == catalog.JSONSchema
}
