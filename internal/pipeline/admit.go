package pipeline

// A batch goes in through five steps, and the functions here follow in that order:
//
//  1. decode: its checksum, size and every record are checked.
//  2. authorize: the writer holds the right for each operation in it.
//  3. verify (verify.go): its runs are signed by their source, fresh, and not stored yet.
//  4. key: the stream's current key is made durable, if it is new.
//  5. seal: each record is sealed, with a note of who wrote it and the proof.
//
// A batch is admitted or refused whole, because a broker counts on its producer's numbering.

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A Write is one batch for one partition, as its producer sent it.
type Write struct {
	Caller
	Stream    *catalog.Stream
	Partition int32
	Batch     []byte
	// Limit is the most bytes that the batch may take, decompressed or sealed.
	Limit int
	// Spent, if it is set, grows by what the batch took, even if it is refused.
	Spent *int
}

// An Admission is a batch that may be stored. Its holder must call Settle once.
type Admission struct {
	// Batch is what to store, or nil if all of it is stored already. It is the
	// write's own bytes, or a borrowed buffer that Sent gives back.
	Batch []byte

	pipeline *Pipeline
	borrowed bool
	growth   int64 // its part of the pipeline's
	ticket   replay.Ticket
	// A retry may begin with runs that are stored already.
	repeats      bool
	repeatOffset int64
}

// An Outcome is what the broker did with an admitted batch.
type Outcome = replay.Outcome

// The outcomes.
const (
	Lost      = replay.Lost
	NotStored = replay.NotStored
	Stored    = replay.WasStored
)

// Sent says that a.Batch is no longer needed.
func (a *Admission) Sent() {
	if a.borrowed {
		wire.Return(a.Batch)
	}
	a.pipeline.growth.Release(a.growth)
	a.Batch, a.borrowed, a.growth = nil, false, 0
}

// Settle takes the broker's answer, and returns the offset of the write's first
// record, or -1 if that is not known.
func (a *Admission) Settle(outcome Outcome, offset int64) int64 {
	a.Sent()
	a.pipeline.replays.Settle(&a.ticket, outcome, offset)
	if a.repeats && outcome == Stored {
		return a.repeatOffset
	}
	return offset
}

// Admit decides about a write, and returns what to store for it.
func (p *Pipeline) Admit(ctx context.Context, w Write) (*Admission, error) {
	b := p.takeBench()
	defer p.returnBench(b)
	a := admitter{Pipeline: p, bench: b, Write: w, admission: &Admission{pipeline: p}}
	err := a.admit(ctx)
	if w.Spent != nil {
		*w.Spent += max(a.inflated, len(a.admission.Batch))
	}
	if err == nil {
		return a.admission, nil
	}
	a.admission.Settle(NotStored, -1)
	cause := CauseOf(err)
	switch cause {
	case Denied: // reported where it was decided
	case Fault:
		p.report(record.Event{Kind: record.Fault, Reason: "cannot admit a batch: " + err.Error()}, w.Caller, w.Stream)
		return nil, refuse(Fault, "cannot write to %q just now; try again", w.Stream.Name)
	default:
		p.report(record.Event{Kind: record.Refused, Reason: err.Error()}, w.Caller, w.Stream)
	}
	return nil, &Refusal{cause, fmt.Sprintf("cannot write to %q: %v", w.Stream.Name, err)}
}

type admitter struct {
	*Pipeline
	*bench
	Write
	admission *Admission
	batch     wire.Batch
	inflated  int
	records   []record.Record
	key       *seal.Key
	note      seal.Note
	out       wire.BatchWriter
}

func (a *admitter) admit(ctx context.Context) error {
	if err := a.mayWriteAtAll(); err != nil {
		return err
	}
	if err := a.decode(ctx); err != nil {
		return err
	}
	signed, reserved, err := a.authorize()
	switch {
	case err != nil:
		return err
	case !signed && a.Stream.RequireSignatures:
		return refuse(Invalid, "the stream requires signed records, and this batch has no signature\n"+
			`hint: publish through "weir sign", or pass --profile with a source key`)
	case !a.Stream.Protected() && !reserved:
		a.admission.Batch = a.Batch
		return nil
	}

	a.begin()
	if signed {
		err = a.admitRuns(ctx)
	} else if err = a.chooseKey(ctx); err == nil {
		a.setSource(a.Principal.Name)
		for i := 0; i < len(a.records) && err == nil; i++ {
			err = a.store(&a.records[i])
		}
	}
	if err != nil || a.out.Header.Count == 0 {
		wire.Return(a.out.Discard())
		return err
	}
	a.out.Header.LastOffsetDelta = a.out.Header.Count - 1
	a.admission.Batch, a.admission.borrowed = a.out.Finish(), true
	return nil
}

// mayWriteAtAll spares the work of decoding for someone who holds no right to write.
func (a *admitter) mayWriteAtAll() error {
	for op := record.OpInsert; op <= record.OpDelete; op++ {
		if a.Stream.Waives(op.Right()) || a.cfg.Policy.Allow(a.Principal, op.Right(), record.Stream.Named(a.Stream.Name)).Allowed {
			return nil
		}
	}
	return a.Authorize(a.Caller, record.Insert, a.Stream)
}

func (a *admitter) decode(ctx context.Context) error {
	if a.Limit <= 0 {
		return refuse(TooLarge, "the request's earlier batches have used up the size that it may have\nhint: send smaller requests")
	}
	err := a.inflate(ctx, a.bench, a.largeWrites, func(limit int) (err error) {
		a.batch, a.records, err = a.decoder.DecodeProduced(a.Batch, min(limit, a.Limit))
		if a.inflated = a.decoder.Size(); errors.Is(err, wire.ErrTooLarge) {
			a.inflated = limit
		}
		return err
	})
	defer a.endTurn() // what follows may wait for a broker or a key
	growth := int64(a.inflated - len(a.Batch))
	if err != nil || growth <= 0 {
		return err
	}
	if !a.growth.TryAcquire(growth) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := a.growth.Acquire(ctx, growth); err != nil {
			return fmt.Errorf("too much decompressed data is waiting for the brokers: %w", err)
		}
	}
	a.admission.growth = growth
	return nil
}

// authorize also says whether the batch is signed, and whether it has any header of
// Weir's but weir-op.
func (a *admitter) authorize() (signed, reserved bool, err error) {
	for i := range a.records {
		for name := range a.records[i].Headers.All() {
			if record.Reserved(name) && string(name) != record.HeaderOp {
				signed, reserved = signed || string(name) == record.HeaderRun, true
			}
		}
	}
	return signed, reserved, a.authorizeOps(a.Caller, a.records)
}

func (a *admitter) authorizeOps(c Caller, records []record.Record) error {
	var needed [record.OpDelete + 1]bool
	for i := range records {
		r := &records[i]
		op, err := r.Op()
		if err != nil {
			return refuse(Invalid, "record %d: %v", r.Offset-a.batch.BaseOffset+1, err)
		}
		needed[op] = true
		// Whatever its header says, a null removes the row, and in a compacted stream anything else replaces it.
		if r.Value == nil {
			needed[record.OpDelete] = true
		} else if a.Stream.Compacted {
			needed[record.OpUpdate] = true
		}
	}
	for op := record.OpInsert; op <= record.OpDelete; op++ {
		if !needed[op] {
			continue
		}
		if err := a.Authorize(c, op.Right(), a.Stream); err != nil {
			return err
		}
	}
	return nil
}

// sealOverhead is about what sealing adds to a record; it only sizes a buffer.
const sealOverhead = 80

func (a *admitter) begin() {
	header := a.batch.Header
	if a.Stream.Seal != catalog.SealNone {
		header.SetCodec(wire.Uncompressed) // ciphertext does not compress
	}
	a.out = wire.NewBatchWriter(wire.Borrow(min(a.inflated+sealOverhead*(len(a.records)+1), a.Limit)), header)
	a.note = seal.Note{Admitted: uint32(a.cfg.Now().Unix())}
	a.sealer.Begin(a.Partition)
}

func (a *admitter) chooseKey(ctx context.Context) (err error) {
	if a.key == nil && a.Stream.Protected() {
		a.key, err = a.cfg.Keys.StreamKey(ctx, a.Stream.ID, a.Stream.Label, len(a.records))
	}
	return err
}

// store appends a record that has passed every check.
func (a *admitter) store(submitted *record.Record) error {
	r := *submitted
	r.Offset = a.out.Header.BaseOffset + int64(a.out.Header.Count)
	a.note.Op, _ = r.Op() // authorize has read it
	if r.Headers.HasReserved() {
		a.headers.Reset()
		if a.key == nil {
			a.headers.AddSubmitted(r.Headers) // with no envelope, only weir-op can carry the operation
		} else {
			a.headers.AddApplication(r.Headers)
		}
		r.Headers = a.headers
	}
	switch {
	case a.Stream.Seal != catalog.SealNone:
		r = a.sealer.Seal(a.key, &r, &a.note)
	case a.Stream.RequireSignatures:
		r = a.sealer.Witness(a.key, &r, &a.note)
	}
	if a.out.Add(&r); a.out.Size() > a.Limit {
		return refuse(TooLarge, "the batch takes more than %d bytes once sealed\nhint: send smaller batches", a.Limit)
	}
	return nil
}

func (a *admitter) setSource(name string) {
	a.source = append(a.source[:0], name...)
	a.note.Source = a.source
}
