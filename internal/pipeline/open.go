package pipeline

import (
	"context"
	"errors"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var (
	errPlanted = &Refusal{Invalid, "it has no seal, so it was not written through Weir"}

	unauthenticated = []byte("true")
)

// An opened record is a stored one in the clear, with whatever headers were sealed with it.
type opened struct {
	record.Record
	note seal.Note
	key  *seal.Key // nil if it had no envelope, and needed none
}

type findKey func(context.Context, seal.KeyID) (*seal.Key, error)

// open is the only way from a stream's stored record to its content. What it fills o
// with lasts until the bench is used again.
func (b *bench) open(ctx context.Context, find findKey, stream *catalog.Stream, partition int32, stored *record.Record, o *opened) (err error) {
	enveloped := stream.EverProtected()
	var envelope seal.Envelope
	if enveloped && envelope.Find(stored) {
		if o.key, err = find(ctx, envelope.Key); err == nil {
			b.opener.Begin(stream.SealedFor(), partition)
			if o.Record, err = b.opener.Open(o.key, &envelope, stored, &o.note); err != nil {
				return &Refusal{Invalid, err.Error()}
			}
			return nil
		}
		// Where bare records belong, one may begin like an envelope by chance, but not name a real key.
		if !errors.Is(err, errNoSuchKey) || !stream.MayBeBare(partition, stored.Offset) {
			return err
		}
	}
	if enveloped && !stream.MayBeBare(partition, stored.Offset) {
		return errPlanted
	}
	*o = opened{Record: *stored}
	if o.note.Op, err = stored.Op(); err != nil { // written around Weir, and so never checked
		o.note.Op, _ = (&record.Record{Value: stored.Value}).Op()
	}
	return nil
}

// bare makes b.row of an opened record, with no header of Weir's. It says whether a
// reader is to be told where the record came from.
func (b *bench) bare(stream *catalog.Stream, o *opened, label record.Label) (marked bool) {
	b.row = record.Row{Record: o.Record, Op: o.note.Op, Source: o.note.Source, Label: label}
	if o.Headers.Count == 0 || !o.Headers.HasReserved() {
		return o.key != nil || stream.Protected()
	}
	b.application.Reset()
	b.application.AddApplication(o.Headers)
	b.row.Headers = b.application
	return true
}

// attribute adds to b.row the gateway's word on its source, operation and label.
func (b *bench) attribute(o *opened, label []byte) {
	row := &b.row
	b.headers = record.Headers{Count: row.Headers.Count, Encoded: append(b.headers.Encoded[:0], row.Headers.Encoded...)}
	switch {
	case o.note.Source == nil:
		b.headers.Add(record.HeaderUnauthenticated, unauthenticated)
	case row.Source != nil: // policy takes it off the tombstone that stands for a hidden change
		b.headers.Add(record.HeaderSource, row.Source)
	}
	if b.headers.Add(record.HeaderOp, row.Op.Name()); label != nil {
		b.headers.Add(record.HeaderLabel, label)
	}
	row.Headers = b.headers
}
