package pipeline

// Stored batches come out through four steps, and the functions here follow in that order:
//
//  1. authorize: the reader may read the stream, and policy gives its view.
//  2. open (clearance.go, open.go): each record that the reader is cleared for is verified and decrypted.
//  3. filter and mask: the view hides rows and edits fields.
//  4. attribute: the record gains the gateway's word on its source, operation and label.
//
// Records keep their offsets. Hidden ones leave gaps, as compaction does, and a batch
// with nothing left to show is not sent at all: several clients misread an empty one.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
	"github.com/weirproxy/weir/policies"
)

// A Read is some of one partition's batches, as the broker returned them.
type Read struct {
	Caller
	Stream    *catalog.Stream
	Through   *catalog.Stream // the view of Stream that was asked for, if any
	Partition int32
	From      int64 // the first offset wanted
	Batches   []byte
	Proofs    bool      // the reader verifies signatures itself
	Aborted   []Aborted // the transactions to leave out, for a reader of committed records
	Plain     bool      // the reader knows nothing of transactions, so aborted records are always left out

	// Limit bounds the bytes released. The first batch alone may pass it, up to FirstLimit.
	Limit, FirstLimit int
	// Until, if it is set, is a limit too. Once it has passed, a read under rules, which
	// may take a second for each record, ends after the record at hand.
	Until time.Time
}

// Released is what a reader gets for a Read.
type Released struct {
	// Batches lie in Buffer, which is borrowed and for the caller to give back. If that is
	// nil, they are the start of the read's own, which needed no change.
	Batches, Buffer []byte
	// Taken is how many of the read's bytes they were made from.
	Taken int
	// Next is the first offset that has not been dealt with. Those from Shown up to
	// it are hidden, and no released batch reaches over them.
	Shown, Next int64
	// Last is the header of the last batch that was dealt with.
	Last wire.Header
	// Full says that it was the limit that stopped the read at Next.
	Full bool
	// Filtered says that transactions' markers are left out too, with all that was aborted.
	Filtered bool
}

// view returns what a caller sees of a stream that it may read: nil for all of it.
func (p *Pipeline) view(c Caller, stream *catalog.Stream) (*policies.View, error) {
	if err := p.Authorize(c, record.Read, stream); err != nil {
		return nil, err
	}
	if err := p.clearedFor(c, stream); err != nil {
		return nil, err
	}
	viewOf := p.cfg.Policy.View
	if c.Previewer != nil {
		viewOf = p.cfg.Policy.Preview
	}
	view, err := viewOf(c.Principal, stream.Name)
	if err != nil {
		p.report(record.Event{Kind: record.Denied, Right: record.Read, Reason: err.Error()}, c, stream)
		return nil, refuse(Denied, "the policy for the rows and fields of %q cannot be evaluated", stream.Name)
	}
	return view, nil
}

// Release returns what the caller may see of a read. With an error it still returns
// all that came before the cause, which lies at Next.
func (p *Pipeline) Release(ctx context.Context, read Read) (Released, error) {
	view, err := p.mayRead(read.Caller, read.Stream, read.Through)
	if err != nil || len(read.Batches) == 0 {
		return Released{Shown: read.From, Next: read.From}, err
	}
	r := releaser{shelf: shelf{Pipeline: p, stream: read.Stream, partition: read.Partition}, Read: read, view: view}
	if read.Through != nil {
		if r.selector, err = p.through(read.Through, read.Stream); err != nil {
			return Released{Shown: read.From, Next: read.From}, err
		}
		defer r.selector.Done()
	}
	if err := r.convertFor(ctx); err != nil {
		return Released{Shown: read.From, Next: read.From}, err
	}
	return r.run(ctx)
}

// run takes a read that has been authorized.
func (r *releaser) run(ctx context.Context) (_ Released, err error) {
	r.bench = r.takeBench()
	defer r.returnBench(r.bench)
	r.out = Released{Shown: r.From, Next: r.From, Filtered: r.view.Filters() || r.selector != nil || r.convert != nil || r.keep != nil}
	slices.SortFunc(r.Aborted, func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })

	if r.keys, err = r.keyFinder(ctx, r.Stream); err == nil {
		r.find = r.key
		err = r.release(ctx)
	}
	if r.borrowed {
		r.out.Buffer = r.out.Batches
	} else {
		r.out.Batches = slices.Clip(r.out.Batches) // whoever appends must not write into the read
	}
	r.reportRead()
	r.destroyed.report(r, record.Withheld, "skipped")
	r.skipped.report(r, record.InvalidRecord, "skipped")
	r.withheld.report(r, record.Withheld, "withheld")
	if r.out.Full = errors.Is(err, errFull); err == nil || r.out.Full {
		return r.out, nil
	}
	kind, cause := record.InvalidRecord, Invalid
	if c := CauseOf(err); c == Fault || c == Denied {
		kind, cause = record.Fault, c
	}
	message := fmt.Sprintf("partition %d halts at offset %d: %v", r.Partition, r.out.Next, err)
	r.report(record.Event{Kind: kind, Reason: message, Count: 1}, r.Caller, r.Stream)
	return r.out, &Refusal{cause, message}
}

var errFull = errors.New("the reader's limit is reached")

type releaser struct {
	shelf
	Read
	view     *policies.View
	selector selector   // nil unless the read is through a view
	convert  Conversion // nil unless the reader is a job
	// keep, for a history, takes every row in place of a reader.
	keep     func(*record.Row, *seal.Key) error
	keys     keyFinder
	aborting map[int64]bool // the producers whose open transaction will abort
	out      Released
	borrowed bool // out.Batches is a buffer of its own

	proofs map[int64][]byte // of the batch at hand, by offset

	standing  *standing // of the record at hand
	standings map[record.Label]*standing

	shown, skipped, withheld, destroyed tally
	shownTo                             int64
}

// whole reports whether the reader gets records as they were written.
func (r *releaser) whole() bool { return r.view == nil && r.selector == nil && r.convert == nil }

func (r *releaser) release(ctx context.Context) error {
	// A stream that never had envelopes, read whole, keeps its batches byte for byte.
	verbatim := r.whole() && !r.Stream.EverProtected() && !r.Plain
	for rest := r.Batches; len(rest) > 0; {
		batch, after, err := wire.CutBatch(rest)
		switch {
		case errors.Is(err, wire.ErrPartial):
			return nil
		case errors.Is(err, wire.ErrOldFormat) && verbatim:
			err = r.emit(r.unchanged(batch.Raw), &batch.Header)
		case errors.Is(err, wire.ErrOldFormat):
			err = r.skipBatch(&batch.Header, classify(err))
		case err != nil:
			return classify(err) // nothing says where the next batch begins, so it cannot be skipped
		default:
			err = r.releaseBatch(ctx, &batch, verbatim)
		}
		if err != nil {
			return err
		}
		rest, r.out.Taken = after, len(r.Batches)-len(after)
	}
	return nil
}

// unchanged returns the output with one more stored batch. Up to the first change, that needs no copy.
func (r *releaser) unchanged(batch []byte) []byte {
	if end := len(r.out.Batches) + len(batch); !r.borrowed && len(r.out.Batches) == r.out.Taken {
		return r.Batches[:end]
	}
	return append(r.room(len(batch), len(batch)), batch...)
}

// room returns the output in a buffer of its own, with room for what becomes of a stored batch.
func (r *releaser) room(stored, released int) []byte {
	if !r.borrowed { // the other batches will probably grow alike
		expected := int64(len(r.Batches)) * int64(released) / int64(stored)
		if expected > int64(r.Limit) { // the batch that passes the limit is written too
			expected = min(expected, int64(r.Limit)+int64(released))
		}
		r.out.Batches, r.borrowed = append(wire.Borrow(max(int(expected), len(r.out.Batches)+released)), r.out.Batches...), true
	}
	r.out.Batches = wire.Grow(r.out.Batches, released)
	return r.out.Batches
}

func (r *releaser) releaseBatch(ctx context.Context, batch *wire.Batch, verbatim bool) error {
	records, err := r.decode(ctx, batch)
	aborted := r.aborted(&batch.Header)
	switch {
	case err != nil:
		return r.skipBatch(&batch.Header, err)
	case verbatim && !hasReserved(records):
		return r.emit(r.unchanged(batch.Raw), &batch.Header)
	case batch.Control():
		return r.releaseMarker(&batch.Header, records)
	case aborted && !verbatim: // with its other batches sent as they are, the client does the leaving out
		return r.emit(r.out.Batches, &batch.Header)
	}

	// A proof covers the whole record, so it would tell of what is masked.
	if (r.Proofs || r.Stream.EndToEnd) && r.whole() {
		if err := r.prove(ctx, records); err != nil {
			return err
		}
	}

	header := batch.Header
	header.SetCodec(wire.Uncompressed)
	w := wire.NewBatchWriter(r.room(len(batch.Raw), r.releasedSize(batch, len(records))), header)
	for i := range records {
		if records[i].Offset < r.From {
			continue
		}
		if err = r.releaseRecord(ctx, &w, &records[i]); err != nil {
			// The batch must end before the cause, or the client would step over it.
			w.Header.LastOffsetDelta = int32(records[i].Offset - header.BaseOffset - 1)
			break
		}
		if r.view != nil && !r.Until.IsZero() && time.Until(r.Until) < 0 {
			w.Header.LastOffsetDelta, err = int32(records[i].Offset-header.BaseOffset), errFull
			break
		}
	}
	if w.Header.Count == 0 {
		return cmp.Or(r.emit(w.Discard(), &w.Header), err)
	}
	return cmp.Or(r.emit(w.Finish(), &w.Header), err)
}

// releasedSize is a guess, made to be seldom too small. An envelope takes more than attribution does.
func (r *releaser) releasedSize(batch *wire.Batch, records int) int {
	const attribution = 48 // with the record's framing
	if inBlocks := r.blocks.Size(); inBlocks > 0 {
		return inBlocks + attribution*records
	}
	return max(len(batch.Raw), r.decoder.Size())
}

func hasReserved(records []record.Record) bool {
	for i := range records {
		if records[i].Headers.Count > 0 && records[i].Headers.HasReserved() {
			return true
		}
	}
	return false
}

func (r *releaser) releaseRecord(ctx context.Context, w *wire.BatchWriter, stored *record.Record) error {
	var o opened
	err := r.open(ctx, stored, &o)
	if err == nil && o.key == nil {
		err = r.stand("")
	}
	var wrapped []byte
	if err == nil && r.Stream.EndToEnd {
		wrapped, err = r.wrapped(ctx, &o)
	}
	switch {
	case err == nil:
	case errors.Is(err, errNotWrapped):
		r.withheld.add(stored.Offset, 1, err)
		return nil
	case errors.Is(err, errAboveClearance):
		return nil
	case errors.Is(err, errDestroyed):
		r.destroyed.add(stored.Offset, 1, err)
		return nil
	default:
		return r.skip(stored.Offset, 1, err)
	}

	marked := r.bare(r.Stream, &o, r.standing.label)
	if r.keep != nil {
		return r.keep(&r.row, o.key)
	}
	switch visible, err := r.show(); {
	case errors.Is(err, payload.ErrUnavailable):
		return err
	case err != nil:
		r.withheld.add(stored.Offset, 1, err)
	case visible:
		if marked {
			r.attribute(o.note.Source != nil, r.standing.name)
		}
		if proof := r.proofs[stored.Offset]; proof != nil {
			r.row.Headers.Add(endtoend.HeaderProof, proof)
		}
		if wrapped != nil {
			r.row.Headers.Add(endtoend.HeaderKey, wrapped)
		}
		if r.convert != nil {
			if wanted, err := r.convert(&r.row); err != nil || !wanted {
				return err
			}
		}
		w.Add(&r.row.Record)
	}
	return nil
}

// show puts r.row through policy first, so that a view cannot probe what is masked.
func (r *releaser) show() (visible bool, err error) {
	if r.view != nil {
		if visible, err = r.view.Show(&r.scratch, &r.row); err != nil || !visible {
			return false, err
		}
	}
	if r.selector != nil {
		return r.selector.Select(&r.row)
	}
	return true, nil
}

// emit accepts out, which is the output so far and what is released of one more batch.
func (r *releaser) emit(out []byte, h *wire.Header) error {
	before, limit := len(r.out.Batches), r.Limit
	if before == 0 {
		limit = max(limit, r.FirstLimit)
	}
	if len(out) > before && len(out) > limit {
		r.out.Batches = out[:before]
		return errFull
	}
	r.out.Batches, r.out.Next, r.out.Last = out, max(r.From, h.NextOffset()), *h
	if len(out) > before {
		r.out.Shown = r.out.Next
		if !h.Control() {
			r.shown.add(max(r.From, h.BaseOffset), int(h.Count), nil)
			r.shownTo = r.out.Next
		}
	}
	return nil
}

// skip passes over records that will never open, if the stream says so. A fault is never skipped.
func (r *releaser) skip(offset int64, count int, err error) error {
	if r.Stream.OnInvalid != catalog.Skip || CauseOf(err) != Invalid && CauseOf(err) != Corrupt {
		return err
	}
	r.skipped.add(offset, count, err)
	return nil
}

func (r *releaser) skipBatch(h *wire.Header, err error) error {
	if err := r.skip(h.BaseOffset, max(int(h.Count), 1), err); err != nil {
		return err
	}
	return r.emit(r.out.Batches, h)
}
