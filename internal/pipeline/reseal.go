package pipeline

// Compaction keeps each key's last record for ever, so plaintext from before a stream was
// sealed never leaves the broker. Resealing appends a sealed copy of each such record, and
// compaction then takes the original. A Resealer works on one partition, in two passes:
//
//  1. survey: find the keys whose last committed record is plaintext.
//  2. copy: seal those records, a portion at a time.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// maxResealKeys is for one partition; each takes about 50 bytes. A test lowers it.
var maxResealKeys = 10_000_000

const (
	portionBytes = 4 << 20

	// headerResealed, inside the seal, says that a signed record is out of its source's order.
	headerResealed = "weir-resealed"
)

type keyHash [16]byte

func hashKey(key []byte) keyHash {
	sum := sha256.Sum256(key)
	return keyHash(sum[:])
}

// A version is a key's record at one offset.
type version struct {
	offset int64
	plain  bool
}

type keyedVersion struct {
	key keyHash
	version
}

// A Resealer is not safe for concurrent use.
type Resealer struct {
	p         *Pipeline
	stream    *catalog.Stream
	partition int32

	surveyed, end int64 // the survey has reached the one, and no plaintext lies past the other
	latest        map[keyHash]version
	open          map[int64][]keyedVersion // by producer: what its transaction has written
	openPlain     map[int64]bool           // the producers among those that have written plaintext

	copied int64 // the offset that the second pass has reached
	// Left counts the records that stay plaintext, and Why says what is wrong with the first.
	Left int64
	Why  error
}

// Resealer begins on one partition of a stream that is sealed and compacted.
func (p *Pipeline) Resealer(ctx context.Context, stream *catalog.Stream, partition int32) (*Resealer, error) {
	start, end, _, err := p.span(ctx, stream, partition)
	if err != nil {
		return nil, err
	}
	return &Resealer{
		p: p, stream: stream, partition: partition, surveyed: start, copied: start, end: end,
		latest: map[keyHash]version{}, open: map[int64][]keyedVersion{}, openPlain: map[int64]bool{},
	}, nil
}

// Done reports whether every portion has been given out.
func (r *Resealer) Done() bool { return r.copied >= r.end }

// A Portion is sealed copies, ready to be appended.
type Portion struct {
	Records []record.Record // with the offsets of their originals
}

// Next does a bounded amount of work. Its portion is empty while the survey lasts.
func (r *Resealer) Next(ctx context.Context) (portion Portion, err error) {
	if r.surveyed < r.end {
		if r.surveyed, err = r.fetch(ctx, r.surveyed, r.end, r.survey); r.surveyed >= r.end {
			r.leaveOpenPlaintext()
		}
		return portion, err
	}
	if len(r.latest) == 0 {
		r.copied = r.end
	}
	for size, fetches := 0, 0; !r.Done() && size < portionBytes && fetches < 64 && err == nil; fetches++ {
		r.copied, err = r.fetch(ctx, r.copied, r.end, func(b *bench, _ *wire.Header, records []record.Record) error {
			sealed, err := r.copies(ctx, b, records)
			for _, s := range sealed {
				size += len(s.Key) + len(s.Value)
			}
			portion.Records = append(portion.Records, sealed...)
			return err
		})
	}
	return portion, err
}

// Current reads on to the end of the partition, which it returns, and takes out of portion
// the keys that have a newer record. Nobody may be writing, or that end will not last.
func (r *Resealer) Current(ctx context.Context, portion *Portion) (end int64, err error) {
	if _, end, err = r.p.cfg.Store.Span(ctx, r.stream.Name, r.partition); err != nil {
		return 0, err
	}
	for r.surveyed < end {
		if r.surveyed, err = r.fetch(ctx, r.surveyed, end, r.survey); err != nil {
			return 0, err
		}
	}
	undecided := map[keyHash]bool{}
	for _, versions := range r.open {
		for _, v := range versions {
			undecided[v.key] = true
		}
	}
	portion.Records = slices.DeleteFunc(portion.Records, func(sealed record.Record) bool {
		key := hashKey(sealed.Key)
		superseded := r.latest[key].offset != sealed.Offset
		if !superseded && undecided[key] {
			r.leave(sealed.Offset, errors.New("a transaction that writes its key is still open"))
		}
		return superseded || undecided[key]
	})
	return end, nil
}

func (r *Resealer) leaveOpenPlaintext() {
	for producer := range r.openPlain {
		for _, v := range r.open[producer] {
			if v.plain {
				r.leave(v.offset, errors.New("its transaction is still open"))
			}
		}
	}
}

func (r *Resealer) leave(offset int64, why error) {
	if r.Left++; r.Why == nil {
		r.Why = fmt.Errorf("partition %d, offset %d: %w", r.partition, offset, why)
	}
}

// fetch visits the records of one fetch, from an offset on, and returns the next offset.
func (r *Resealer) fetch(ctx context.Context, from, end int64, visit func(*bench, *wire.Header, []record.Record) error) (next int64, err error) {
	batches, err := r.p.cfg.Store.Fetch(ctx, r.stream.Name, r.partition, from)
	if err != nil {
		return from, err
	} else if len(batches) == 0 { // a new leader may lag, and what it has yet to show may be a newer write
		return from, fmt.Errorf("the broker returns nothing at offset %d of partition %d, before its end at %d", from, r.partition, end)
	}
	b := r.p.takeBench()
	defer r.p.returnBench(b)
	for next = from; next < end && len(batches) > 0; {
		batch, rest, err := wire.CutBatch(batches)
		if errors.Is(err, wire.ErrPartial) && next > from {
			break
		}
		var records []record.Record
		if err = classify(err); err == nil {
			err = r.p.inflate(ctx, b, r.p.largeReads, func(limit int) (err error) {
				records, err = b.decoder.Decode(&batch, limit)
				return err
			})
		}
		if err == nil {
			err = visit(b, &batch.Header, slices.DeleteFunc(records, func(stored record.Record) bool { return stored.Offset < next }))
		}
		if err != nil {
			return next, fmt.Errorf("partition %d, offset %d: %w", r.partition, next, err)
		}
		if batch.NextOffset() <= from {
			return next, fmt.Errorf("the broker returns no batch at offset %d of partition %d", from, r.partition)
		}
		next, batches = batch.NextOffset(), rest
	}
	return next, nil
}

func (r *Resealer) survey(_ *bench, h *wire.Header, records []record.Record) error {
	if h.Control() {
		return r.endTransaction(h.Producer.ID, records)
	}
	for i := range records {
		stored := &records[i]
		if stored.Key == nil {
			continue
		}
		v := keyedVersion{hashKey(stored.Key), version{stored.Offset, r.mayBePlain(stored)}}
		if !h.Transactional() {
			r.note(v)
		} else if r.open[h.Producer.ID] = append(r.open[h.Producer.ID], v); v.plain {
			r.openPlain[h.Producer.ID] = true
		}
	}
	if len(r.latest) > maxResealKeys {
		return refuse(TooLarge, "it has more than %d keys to follow\nhint: copy the stream to a new one instead", maxResealKeys)
	}
	return nil
}

// mayBePlain goes by a record's shape. A tombstone leaves the broker by itself.
func (r *Resealer) mayBePlain(stored *record.Record) bool {
	var envelope seal.Envelope
	found := envelope.Find(stored)
	return stored.Value != nil && (found && envelope.Witness() || r.stream.MayBeBare(r.partition, stored.Offset))
}

func (r *Resealer) endTransaction(producer int64, markers []record.Record) error {
	if len(markers) == 0 { // the log cleaner has emptied it, after all of its records
		return nil
	}
	marker, err := wire.ParseMarker(&markers[0])
	if err != nil {
		return classify(err)
	}
	if marker.Commit {
		for _, v := range r.open[producer] {
			r.note(v)
		}
	}
	delete(r.open, producer)
	delete(r.openPlain, producer)
	return nil
}

// note keeps a sealed version only where it may matter: over a plain one, even one that has yet to commit.
func (r *Resealer) note(v keyedVersion) {
	if known, ok := r.latest[v.key]; ok && known.offset < v.offset || !ok && (v.plain || len(r.openPlain) > 0) {
		r.latest[v.key] = v.version
	}
}

// copies seals those of a batch's records that are their keys' last, and plain.
func (r *Resealer) copies(ctx context.Context, b *bench, records []record.Record) (sealed []record.Record, err error) {
	a := admitter{Pipeline: r.p, bench: b, Write: Write{Stream: r.stream, Partition: r.partition}}
	finder, err := r.p.keyFinder(ctx, r.stream)
	if err != nil {
		return nil, err
	}
	from := shelf{r.p, b, r.stream, r.partition, finder.find}
	b.sealer.Begin(r.partition)
	for i := range records {
		stored := &records[i]
		if stored.Key == nil || r.latest[hashKey(stored.Key)] != (version{stored.Offset, true}) {
			continue
		}
		switch copied, err := a.reseal(ctx, &from, stored); {
		case err != nil && CauseOf(err) == Fault:
			return nil, err
		case err != nil:
			r.leave(stored.Offset, err)
		case copied != nil:
			sealed = append(sealed, *copied)
		}
	}
	return sealed, nil
}

// reseal returns nil for a record that is sealed already. A copy says no more of its
// source than the original did.
func (a *admitter) reseal(ctx context.Context, from *shelf, stored *record.Record) (*record.Record, error) {
	var (
		o        opened
		envelope seal.Envelope
	)
	if err := from.open(ctx, stored, &o); err != nil {
		return nil, err
	}
	if o.key != nil && envelope.Find(stored) && !envelope.Witness() {
		return nil, nil
	}
	a.headers.Reset()
	if o.note.Admitted = uint32(a.cfg.Now().Unix()); run.StandsAlone(o.note.Proof) {
		a.headers.Count, a.headers.Encoded = o.Headers.Count, append(a.headers.Encoded, o.Headers.Encoded...)
		a.headers.Add(headerResealed, nil)
	} else {
		a.headers.AddApplication(o.Headers)
		o.note.Proof = nil
	}
	o.Headers = a.headers

	a.batch.BaseOffset, a.verdicts = stored.Offset, append(a.verdicts[:0], verdict{op: o.note.Op})
	a.used = append(a.used[:0], labelUse{label: a.Stream.Label, count: 1})
	if err := a.chooseKeys(ctx, []record.Record{o.Record}); err != nil {
		return nil, err
	}
	sealed := a.sealer.Seal(a.keys[0], &o.Record, &o.note)
	sealed.Key, sealed.Value = bytes.Clone(sealed.Key), bytes.Clone(sealed.Value)
	return &sealed, nil
}
