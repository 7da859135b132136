package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
)

// A source is a schema as the registry gave it, followed by all that it refers to.
type source struct {
	Format catalog.Format       `json:"format"`
	Files  []catalog.SchemaFile `json:"files"`
}

// Compile checks schema files, and prepares them for reading payloads.
func Compile(format catalog.Format, s *catalog.Schema) (*payload.Schema, error) {
	if format == catalog.Protobuf {
		file, err := compileProto(s.Files)
		if err != nil {
			return nil, err
		}
		return payload.Protobuf(file, s.Message)
	}
	var texts []string
	for _, f := range s.Files {
		texts = append(texts, f.Text)
	}
	return payload.ParseAvro(texts...)
}

func (s *source) compile() (*payload.Schema, error) {
	if s.Format != catalog.Avro && s.Format != catalog.Protobuf {
		return nil, fmt.Errorf("%w: it is neither Avro nor Protobuf", ErrUnusable)
	}
	schema, err := Compile(s.Format, &catalog.Schema{Files: s.Files})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	return schema, nil
}

type fingerprint [sha256.Size]byte

// fingerprint ignores white space, comments, and the order of keys and references, which
// a registry may change when it is upgraded. It is not stored, so it may be improved.
func (s *source) fingerprint() fingerprint {
	var parts [][]byte
	for _, f := range s.Files {
		part := []byte(f.Text)
		if s.Format == catalog.Protobuf {
			if file, err := parseProto(f); err == nil {
				part, _ = proto.MarshalOptions{Deterministic: true}.Marshal(file) // it was just made
			}
		} else if decoded, err := payload.JSON.Decode(part); err == nil {
			part, _ = json.Marshal(decoded) // it was just decoded
		}
		parts = append(parts, part)
	}
	slices.SortFunc(parts[1:], bytes.Compare)
	return sha256.Sum256(fmt.Appendf(nil, "%s %q", s.Format, parts))
}
