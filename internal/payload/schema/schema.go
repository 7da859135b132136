// Package schema finds the codecs of a stream.
package schema

import (
	"context"
	"errors"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
)

// A Resolver finds schemas, and remembers them. Nil knows what needs no registry.
type Resolver struct{} // SCAFFOLD

// Value returns the codec of a stream's values.
func (r *Resolver) Value(s *catalog.Stream) (payload.Codec, error) {
	return r.codec(s.Payload.Values())
}

// Key returns the codec of a stream's keys, or nil if they are text.
func (r *Resolver) Key(s *catalog.Stream) (payload.Codec, error) {
	if s.Payload.Keys() == catalog.Text {
		return nil, nil
	}
	return r.codec(s.Payload.Keys())
}

func (r *Resolver) codec(f catalog.Format) (payload.Codec, error) {
	if f != catalog.JSON {
		return nil, errors.New("the format cannot be read")
	}
	return payload.JSON, nil
}

// A Misfit is a path or a mask that does not suit one version of a schema.
type Misfit struct {
	Schema  string // which version
	Path    string
	Problem string
	// Withholds says that records of this version are withheld. Otherwise they are
	// served, though perhaps not as the rule's author meant.
	Withholds bool
}

func (m Misfit) String() string { return m.Schema + ": " + m.Path + " " + m.Problem }

// Try holds each path and mask of spec against each version of the stream's schema.
func (r *Resolver) Try(_ context.Context, _ *catalog.Stream, _ bool, _ payload.Spec) ([]Misfit, error) {
	return nil, nil
}
