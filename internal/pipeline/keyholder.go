package pipeline

import (
	"context"
	"errors"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A Keyholder reads streams for whoever has the key provider itself. It asks no policy,
// which could not stop such a reader, so nothing that listens on a socket may hold one.
// It is not safe for concurrent use.
type Keyholder struct {
	p       *Pipeline
	bench   bench
	finders map[string]*keyFinder
}

// NewKeyholder needs no policy in its config.
func NewKeyholder(cfg Config) *Keyholder {
	return &Keyholder{p: New(cfg), finders: map[string]*keyFinder{}}
}

// Check checks one page of a stream.
func (k *Keyholder) Check(ctx context.Context, stream *catalog.Stream, at proof.Cursor) (proof.Page, error) {
	return k.p.check(ctx, stream, at, nil)
}

// Receipt returns the receipt for one signed record.
func (k *Keyholder) Receipt(ctx context.Context, stream *catalog.Stream, partition int32, offset int64) ([]byte, error) {
	return k.p.receipt(ctx, stream, partition, offset, nil)
}

// Open returns a stored record in the clear, which lasts until the next call. It is nil
// if the record's key was destroyed. A topic that the catalog has forgotten opens too,
// but then nothing tells plaintext that was planted from plaintext that is old.
func (k *Keyholder) Open(ctx context.Context, topic string, partition int32, stored *record.Record) (*record.Record, error) {
	stream := k.p.cfg.Catalog().Streams[topic]
	forgotten := stream == nil
	if forgotten {
		stream = &catalog.Stream{Name: topic, Seal: catalog.SealRecord, Unprotected: []catalog.Period{{}}}
	}
	finder := k.finders[topic]
	if finder == nil {
		found, err := k.p.keyFinder(ctx, stream)
		if err != nil {
			return nil, err
		}
		finder, k.finders[topic] = &found, &found
	}
	var o opened
	err := k.bench.open(ctx, func(ctx context.Context, id seal.KeyID) (*seal.Key, error) {
		key, err := finder.find(ctx, id)
		if err == nil && forgotten {
			stream.ID = key.Stream()
		}
		return key, err
	}, stream, partition, stored, &o)
	if errors.Is(err, errDestroyed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var label []byte
	if o.key != nil && o.key.Label() != "" {
		label = []byte(o.key.Label())
	}
	if k.bench.bare(stream, &o, "") {
		k.bench.attribute(&o, label)
	}
	return &k.bench.row.Record, nil
}

// Fetched says that the records to be opened next were read after all the earlier ones,
// and so may name keys that are newer.
func (k *Keyholder) Fetched() {
	for _, finder := range k.finders {
		finder.refreshed = false
	}
}
