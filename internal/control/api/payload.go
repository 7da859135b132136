package api

// PayloadSettings say how a stream's keys and values are encoded. In a request, what is
// empty stays as it is, except that stating a format forgets the schema that went with it.
type PayloadSettings struct {
	Format    string  `json:"format,omitempty"`
	KeyFormat string  `json:"key_format,omitempty"`
	Schema    *Schema `json:"schema,omitempty"`
	KeySchema *Schema `json:"key_schema,omitempty"`
	// Envelope is "debezium", or in a request NoEnvelope.
	Envelope string `json:"envelope,omitempty"`
	// XMLLists names the elements that are lists even where they appear once.
	XMLLists []string `json:"xml_lists,omitempty"`
}

// NoEnvelope takes a stream's envelope away.
const NoEnvelope = "none"

// A Schema describes Avro or Protobuf that has no framing.
type Schema struct {
	// Files begins with the schema itself. The others are what it refers to.
	Files []SchemaFile `json:"files"`
	// Message names a Protobuf message. Empty means the first of the first file.
	Message string `json:"message,omitempty"`
}

// A SchemaFile is an .avsc or .proto file.
type SchemaFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}
