package control

import (
	"cmp"
	"context"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
)

// settlePayload writes into stream what a request says of its payloads.
func (c *caller) settlePayload(_ context.Context, stream *catalog.Stream, req api.PayloadSettings) error {
	p := stream.Payload
	settleFormat(&p.Format, &p.Schema, req.Format, req.Schema)
	settleFormat(&p.KeyFormat, &p.KeySchema, req.KeyFormat, req.KeySchema)
	if p.Format == catalog.JSON {
		p.Format = ""
	}
	if p.Envelope = cmp.Or(strings.ToLower(req.Envelope), p.Envelope); p.Envelope == api.NoEnvelope {
		p.Envelope = ""
	}
	if p.KeyFormat == catalog.Text && p.Envelope == "" {
		p.KeyFormat = ""
	}
	if req.XMLLists != nil || req.Format != "" && p.Keys() != catalog.XML {
		p.Lists = slices.Compact(slices.Sorted(slices.Values(req.XMLLists)))
	}
	if reflect.DeepEqual(p, stream.Payload) {
		return nil
	}
	// These settings say which bytes are which field, and so who sees what.
	if old := c.state().Streams[stream.Name]; old != nil && old.ID == stream.ID {
		if err := c.need(record.Grant, record.Stream.Named(stream.Name)); err != nil {
			return err
		}
	}
	if err := p.Check(); err != nil {
		return invalid("%v", err)
	}
	if err := cmp.Or(c.readable(p.Values(), p.Schema, "values", "--schema"), c.readable(p.Keys(), p.KeySchema, "keys", "--key-schema")); err != nil {
		return err
	}
	stream.Payload = p
	return nil
}

var formatsByExtension = map[string]catalog.Format{".avsc": catalog.Avro, ".proto": catalog.Protobuf}

func settleFormat(format *catalog.Format, files **catalog.Schema, stated string, given *api.Schema) {
	if given != nil {
		*files = &catalog.Schema{Message: given.Message}
		for _, f := range given.Files {
			(*files).Files = append((*files).Files, catalog.SchemaFile(f))
		}
		if len(given.Files) > 0 {
			*format = cmp.Or(formatsByExtension[strings.ToLower(path.Ext(given.Files[0].Name))], *format)
		}
	} else if stated != "" {
		*files = nil
	}
	*format = cmp.Or(catalog.Format(strings.ToLower(stated)), *format)
}

// readable refuses settings under which no record could be read.
func (c *caller) readable(format catalog.Format, files *catalog.Schema, part, flag string) error {
	if files != nil {
		if _, err := schema.Compile(format, files); err != nil {
			return invalid("cannot use %.200q as %s: %.500v\nhint: give %s once for the schema, and again for each file that it refers to", files.Files[0].Name, format, err, flag)
		}
	} else if (format == catalog.Avro || format == catalog.Protobuf) && !c.config.Schemas.HasRegistry() {
		return invalid("%s in %s need a schema, and this gateway has no Schema Registry\nhint: set schemas.url in its config, or give a file with %s", part, format, flag)
	}
	return nil
}

func describePayload(stream *catalog.Stream) api.PayloadSettings {
	p := &stream.Payload
	return api.PayloadSettings{
		Format: string(p.Values()), KeyFormat: string(p.Keys()), Envelope: p.Envelope, XMLLists: p.Lists,
		Schema: describeSchema(p.Schema), KeySchema: describeSchema(p.KeySchema),
	}
}

func describeSchema(s *catalog.Schema) *api.Schema {
	if s == nil {
		return nil
	}
	described := &api.Schema{Message: s.Message}
	for _, f := range s.Files {
		described.Files = append(described.Files, api.SchemaFile(f))
	}
	return described
}
