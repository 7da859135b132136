package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/payload/schema"
)

func payloadFlags(cmd *cobra.Command, s *api.PayloadSettings) {
	flags := cmd.Flags()
	flags.StringVar(&s.Format, "format", "", "the `format` of values: json (at first), json-schema, avro, protobuf, xml or text")
	flags.StringVar(&s.KeyFormat, "key-format", "", "the `format` of keys (at first text, or under an envelope that of values)")
	flags.StringVar(&s.Envelope, "envelope", "", "what wraps each row: `debezium|none`")
	flags.StringSliceVar(&s.XMLLists, "xml-list", nil, "an XML `element` that is a list even where it appears once; repeatable")
	schemaFlags(cmd, "", "values", &s.Schema)
	schemaFlags(cmd, "key-", "keys", &s.KeySchema)
}

func schemaFlags(cmd *cobra.Command, prefix, part string, field **api.Schema) {
	given := func() *api.Schema {
		if *field == nil {
			*field = new(api.Schema)
		}
		return *field
	}
	cmd.Flags().Func(prefix+"schema", "the .avsc or .proto `file` of "+part+" that have no registry framing; repeat for what it refers to", func(path string) error {
		file, err := schema.ReadFile(path)
		given().Files = append(given().Files, api.SchemaFile(file))
		return err
	})
	cmd.Flags().Func(prefix+"message", "the `name` of the message in --"+prefix+"schema (default: its first)", func(name string) error {
		given().Message = name
		return nil
	})
}

func (r *report) payload(s api.PayloadSettings) {
	r.field("values", describeFormat(s.Format, s.Schema))
	r.field("keys", describeFormat(s.KeyFormat, s.KeySchema))
	if s.Envelope != "" {
		r.field("envelope", s.Envelope)
	}
	r.field("xml lists", s.XMLLists...)
}

func describeFormat(format string, s *api.Schema) string {
	if s == nil {
		return format
	}
	var names []string
	for _, f := range s.Files {
		names = append(names, f.Name)
	}
	return strings.TrimSpace(format+" "+s.Message) + ", by " + strings.Join(names, ", ")
}
