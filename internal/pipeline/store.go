package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// sealOverhead is about what sealing adds to a record; it only sizes a buffer.
const sealOverhead = 80

func (a *admitter) begin() {
	header, size := a.batch.Header, min(a.inflated+sealOverhead*(len(a.records)+1), a.Limit)
	switch a.Stream.Seal {
	case catalog.SealRecord:
		header.SetCodec(wire.Uncompressed) // ciphertext does not compress
	case catalog.SealBatch: // but the empty records around it do
		if header.SetCodec(wire.Zstd); a.BeforeZstd {
			header.SetCodec(wire.Gzip)
		}
		a.drafts.Begin(size)
	}
	a.out = wire.NewBatchWriter(wire.Borrow(size), header)
	a.sealer.Begin(a.Partition)
}

// chooseKeys leaves a key for each record on the bench: nil, if the stream has no envelopes.
func (a *admitter) chooseKeys(ctx context.Context, records []record.Record) (err error) {
	a.keys = append(a.keys[:0], make([]*seal.Key, len(records))...)
	if !a.Stream.Protected() {
		return nil
	}
	if a.Stream.Subject != "" {
		if err := a.chooseSubjectKeys(ctx, records); err != nil {
			return err
		}
	}
	for i, v := range a.verdicts {
		u := &a.used[v.label]
		if a.keys[i] != nil {
			continue
		}
		if u.key == nil {
			if u.key, err = a.cfg.Keys.StreamKey(ctx, a.Stream.ID, u.label, u.count); err != nil {
				return err
			}
		}
		a.keys[i] = u.key
	}
	return nil
}

// storeAll appends the records that were judged last: one signed run, or an unsigned batch.
func (a *admitter) storeAll(ctx context.Context, records []record.Record, signed *run.Run) error {
	if a.Stream.EndToEnd {
		if err := a.checkSealed(ctx, records); err != nil {
			return err
		}
	}
	if err := a.chooseKeys(ctx, records); errors.Is(err, keymgmt.ErrNoLevel) {
		return refuse(Invalid, "a record's label has a level that this gateway has no key for\nhint: use a gateway that has")
	} else if err != nil {
		return err
	}
	// Compaction takes a record's neighbours away, and so does the destruction of their keys.
	alone := signed != nil && (a.Stream.Compacted || a.Stream.EndToEnd || slices.ContainsFunc(a.keys, func(k *seal.Key) bool { return k != a.keys[0] }))
	for i := range records {
		if signed != nil {
			a.proof = a.verifier.AppendProof(a.proof[:0], signed, i, alone)
			a.note.Proof = a.proof
		}
		if err := a.store(&records[i], a.verdicts[i], a.keys[i]); err != nil {
			return err
		}
	}
	return nil
}

// store changes r into what is kept of it.
func (a *admitter) store(r *record.Record, v verdict, key *seal.Key) error {
	r.Offset, a.note.Op = a.out.Header.BaseOffset+int64(a.taken), v.op
	a.taken++
	switch {
	case r.Headers.Count == 0 && v.op == r.ImpliedOp():
	case key != nil && (a.signed || r.Headers.HasReserved()):
		r.Headers = a.keptHeaders(r, v)
	case key == nil && r.Headers.HasReserved():
		a.headers.Reset()
		a.headers.AddSubmitted(r.Headers) // with no envelope, only weir-op can carry the operation
		r.Headers = a.headers
	}
	switch {
	case a.Stream.Seal == catalog.SealBatch:
		a.drafts.Add(key, r, &a.note)
		return a.fits(a.drafts.Size(), a.cfg.MaxBatch)
	case a.Stream.SealKeys:
		a.sealer.SealInto(&a.out, a.aliasOf(r.Key), key, r, &a.note)
	case a.Stream.Seal != catalog.SealNone:
		a.sealer.SealInto(&a.out, nil, key, r, &a.note)
	case a.Stream.RequireSignatures:
		witnessed := a.sealer.Witness(key, r, &a.note)
		a.out.Add(&witnessed)
	default:
		a.out.Add(r)
	}
	return a.fits(a.out.Size(), a.Limit)
}

func (a *admitter) sealBlocks() error {
	a.drafts.Seal(&a.sealer, &a.out)
	return a.fits(a.out.Size(), a.cfg.MaxBatch)
}

// fits holds a size to the write's limit and to another. What is stored compressed must
// stay within MaxBatch, or no reader could take it apart.
func (a *admitter) fits(size, limit int) error {
	if size > min(limit, a.Limit) {
		return sealedTooLarge(min(limit, a.Limit))
	}
	return nil
}

func sealedTooLarge(limit int) error {
	return refuse(TooLarge, "the batch takes more than %d bytes once sealed\nhint: send smaller batches", limit)
}

// keptHeaders are the application's, and what a signature covers that the note does not tell.
func (a *admitter) keptHeaders(r *record.Record, v verdict) record.Headers {
	a.headers.Reset()
	a.headers.AddApplication(r.Headers)
	if !a.signed {
		return a.headers
	}
	// judge has read both.
	if op, _ := r.Op(); op != v.op {
		a.headers.Add(record.HeaderOp, op.Name())
	}
	if label, _ := run.StatedLabel(r); len(label) > 0 {
		a.headers.Add(record.HeaderLabel, label)
	}
	return a.headers
}

func (a *admitter) aliasOf(key []byte) []byte {
	if a.aliases == nil || a.aliasesOf != a.Stream.ID {
		a.aliases, a.aliasesOf = seal.NewAliases(a.cfg.Keys.Secret("record keys "+a.Stream.ID.String())), a.Stream.ID
	}
	return a.aliases.Of(key)
}

func (a *admitter) setSource(name string) {
	a.source = append(a.source[:0], name...)
	a.note.Source = a.source
}
