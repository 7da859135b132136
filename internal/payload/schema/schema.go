// Package schema finds the codecs of a stream: from its format, its schema files, or
// a Schema Registry.
//
// A schema says which bytes are which field, so whoever can change one can move a
// field out from under its mask. The first schema seen under an id is therefore
// pinned, for every replica and for good, and the registry is held to it.
package schema

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

// The limits and timers.
const (
	maxSourceBytes = 768 << 10 // of a schema with all that it refers to: a pin must fit in one Kafka record
	maxFiles       = 100       // likewise
	maxPinnedBytes = 128 << 20 // of all schemas together
	maxVersions    = 100       // of a subject, that Try looks at
	maxCompiled    = 1024      // streams' schema files, kept compiled
	maxDenials     = 1 << 16   // of all streams together

	lookupsPerSecond = 200
	backoff          = time.Second      // after the registry fails, plus up to as much again
	grace            = 30 * time.Second // for the registry to learn an id that it denies
	denialLasts      = time.Minute      // after the grace
	forgiveAfter     = 10 * time.Minute // a stream that has given up on no new id for this long gets a grace again
	recheckEvery     = 30 * time.Second
)

// The reasons, besides payload's, to refuse a record for good.
var (
	ErrUnknown  = errors.New("the Schema Registry has no such schema")
	ErrUnusable = errors.New("the schema cannot be used")
)

// ErrChanged is a fault of the registry and not of a record, so readers wait until it is put right.
var ErrChanged = errors.New("the Schema Registry now serves another schema under that id than the one that Weir pinned")

// Config is what a Resolver needs to use a registry.
type Config struct {
	Registry Registry
	Log      record.Log // holds the pins
	Secret   []byte     // 32 bytes, which seal them
	// Generation is raised when the registry is replaced by one with other ids. Pins of others are ignored.
	Generation int
	Events     record.Sink
}

// A Resolver finds schemas, and remembers them. Its zero value, and nil, know what needs no registry.
type Resolver struct {
	client  *client
	pins    *pins
	events  record.Sink
	lookups *rate.Limiter
	flights singleflight.Group
	known   sync.Map // of *entry, by id
	denials denials

	mu       sync.Mutex
	compiled map[*catalog.Schema]*payload.Schema
}

// Open reads the pins. It does not call the registry, which may be down.
func Open(ctx context.Context, c Config) (*Resolver, error) {
	pins, err := openPins(ctx, c.Log, c.Secret, c.Generation, c.Events)
	if err != nil {
		return nil, err
	}
	return &Resolver{client: newClient(c.Registry), pins: pins, events: c.Events, lookups: rate.NewLimiter(lookupsPerSecond, lookupsPerSecond)}, nil
}

// HasRegistry reports whether framed Avro and Protobuf can be read.
func (r *Resolver) HasRegistry() bool { return r != nil && r.client != nil }

// Value returns the codec of a stream's values. It does not call the registry.
func (r *Resolver) Value(s *catalog.Stream) (payload.Codec, error) {
	return r.codec(s, s.Payload.Values(), s.Payload.Schema)
}

// Key returns the codec of a stream's keys, or nil if they are text.
func (r *Resolver) Key(s *catalog.Stream) (payload.Codec, error) {
	if s.Payload.Keys() == catalog.Text {
		return nil, nil
	}
	return r.codec(s, s.Payload.Keys(), s.Payload.KeySchema)
}

func (r *Resolver) codec(s *catalog.Stream, format catalog.Format, files *catalog.Schema) (payload.Codec, error) {
	switch {
	case format == catalog.JSON:
		return payload.JSON, nil
	case format == catalog.JSONSchema:
		return payload.FramedJSON, nil
	case format == catalog.XML:
		return payload.XMLWithLists(s.Payload.Lists), nil
	case format == catalog.Text:
		return payload.Text, nil
	case files == nil:
		stream := s.ID
		return payload.Framed(func(id uint32) (*payload.Schema, error) { return r.find(stream, format, id) }), nil
	}
	schema, err := r.compile(format, files)
	if err != nil {
		return nil, fmt.Errorf("cannot use the schema of %q: %w", s.Name, err)
	}
	return schema.Bare(), nil
}

// compile remembers by pointer: the catalog never changes a Schema, but replaces it.
func (r *Resolver) compile(format catalog.Format, files *catalog.Schema) (*payload.Schema, error) {
	if r == nil {
		return Compile(format, files)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if schema := r.compiled[files]; schema != nil {
		return schema, nil
	}
	schema, err := Compile(format, files)
	if err == nil {
		if r.compiled == nil || len(r.compiled) >= maxCompiled {
			r.compiled = map[*catalog.Schema]*payload.Schema{}
		}
		r.compiled[files] = schema
	}
	return schema, err
}
