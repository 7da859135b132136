package run

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	runDomain = "weir run v1\x00"
	boundFlag = 1
	seedSize  = 32
)

// A Place is where in a topic a batch goes, and under which producer's numbering.
type Place struct {
	Partition int32
	Producer  wire.Producer
}

// A Run is what a source states about some consecutive records.
type Run struct {
	Session record.ID
	// Signed is when the records were first signed, in Unix milliseconds.
	Signed int64
	// First numbers the first record. Each session numbers each partition of each
	// topic from 0, or each topic if the run is not Bound.
	First uint64
	Count uint32
	// Attempt counts from 1. A retry keeps its numbers and raises this, which only
	// the source can do: that is what tells it from a replay.
	Attempt uint32
	// Bound says that the signer saw the whole batch, and so signed its Place.
	Bound bool
	Place Place

	signature [ed25519.SignatureSize]byte
	seed      [seedSize]byte // of the leaves' salts
}

var errMalformedRun = errors.New("its run header is malformed")

// Parse reads the value of a weir-run header.
func (r *Run) Parse(header []byte) error {
	in := cryptobyte.String(header)
	if err := r.cutSigned(&in); err != nil {
		return err
	}
	if !in.CopyBytes(r.seed[:]) || !in.Empty() {
		return errMalformedRun
	}
	return nil
}

func (r *Run) cutSigned(in *cryptobyte.String) error {
	var (
		v, flags            uint8
		signed, producer    uint64
		partition, sequence uint32
		epoch               uint16
	)
	*r = Run{}
	if in.ReadUint8(&v) && v != version {
		return fmt.Errorf("its run header has version %d, and this gateway knows only %d", v, version)
	}
	ok := in.ReadUint8(&flags) && flags <= boundFlag && in.CopyBytes(r.Session[:]) &&
		in.ReadUint64(&signed) && in.ReadUint64(&r.First) && in.ReadUint32(&r.Count) && in.ReadUint32(&r.Attempt)
	r.Signed, r.Bound = int64(signed), flags == boundFlag
	if ok && r.Bound {
		ok = in.ReadUint32(&partition) && in.ReadUint64(&producer) && in.ReadUint16(&epoch) && in.ReadUint32(&sequence)
		r.Place = Place{int32(partition), wire.Producer{ID: int64(producer), Epoch: int16(epoch), Sequence: int32(sequence)}}
	}
	if !ok || !in.CopyBytes(r.signature[:]) || r.Count == 0 || r.Attempt == 0 || r.First > math.MaxInt64 {
		return errMalformedRun
	}
	return nil
}

// appendStatement appends the fields that the signature covers.
func (r *Run) appendStatement(dst []byte) []byte {
	be, flags := binary.BigEndian, byte(0)
	if r.Bound {
		flags = boundFlag
	}
	dst = append(append(dst, version, flags), r.Session[:]...)
	dst = be.AppendUint64(be.AppendUint64(dst, uint64(r.Signed)), r.First)
	dst = be.AppendUint32(be.AppendUint32(dst, r.Count), r.Attempt)
	if !r.Bound {
		return dst
	}
	p := r.Place.Producer
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(r.Place.Partition)), uint64(p.ID))
	return be.AppendUint32(be.AppendUint16(dst, uint16(p.Epoch)), uint32(p.Sequence))
}

func (r *Run) appendSigned(dst []byte) []byte {
	return append(r.appendStatement(dst), r.signature[:]...)
}

func (r *Run) appendHeader(dst []byte) []byte { return append(r.appendSigned(dst), r.seed[:]...) }

// appendMessage appends what the session's key signs.
func (r *Run) appendMessage(dst []byte, topic string, root *digest) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, runDomain...), uint16(len(topic)))
	return append(r.appendStatement(append(dst, topic...)), root[:]...)
}

// A Verifier checks runs, and allocates nothing per record. Its zero value is
// ready. It is not safe for concurrent use.
type Verifier struct {
	tree    tree
	message []byte
}

// Verify checks that a session, itself verified, signed exactly these records for this topic.
func (v *Verifier) Verify(s *Session, r *Run, topic string, records []record.Record) error {
	switch {
	case r.Session != s.ID:
		return errors.New("its run belongs to another session than its session header")
	case !s.covers(r.Signed):
		return errors.New("it was signed outside its session's validity")
	case int(r.Count) != len(records):
		return fmt.Errorf("its run counts %d records, and %d follow", r.Count, len(records))
	}
	root, err := v.tree.build(&r.seed, records)
	if err != nil {
		return err
	}
	v.message = r.appendMessage(v.message[:0], topic, root)
	if !ed25519.Verify(s.runKey[:], v.message, r.signature[:]) {
		return errors.New("its signature does not match its records and topic")
	}
	return nil
}
