package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

// runs is a checker's state from one signed record to the next.
type runs struct {
	gathering run.Run
	gathered  []record.Record // copies, as their source signed them
	signer    string
	admitted  uint32

	alone  run.ProofVerifier
	reread map[signerKey]bool // the sessions whose headers this checker has read from the log
	latest map[signerKey]int  // each session's last stretch, as an index into the page's

	// proved, if it is set, hears of each record whose signature holds.
	proved func(r *record.Record, e *evidence, admitted uint32, proofAlone func() []byte)
}

// Sources choose their sessions' ids, so an id means nothing without its source.
type signerKey struct {
	source  string
	session record.ID
	bound   bool
}

var errNoLeader = errors.New("the record that leads its run is not before it")

func (c *checker) checkSigned(ctx context.Context, o *opened) error {
	var signed run.Run
	_, named := signed.ParseProof(o.note.Proof)
	if named {
		c.abandonRun()
	}
	switch {
	case named && run.StandsAlone(o.note.Proof):
		return c.checkAlone(ctx, o, signed.Session)
	case named:
		c.gathering, c.signer, c.admitted = signed, string(o.note.Source), o.note.Admitted
	case len(c.gathered) == 0:
		c.lacksNeighbours(o.Offset, string(o.note.Source), errNoLeader)
		return nil
	}
	if c.gathered = append(c.gathered, asSigned(o)); len(c.gathered) < int(c.gathering.Count) {
		return nil
	}
	return c.checkRun(ctx)
}

// asSigned copies a record, with the operation that its source gave it.
func asSigned(o *opened) record.Record {
	r := record.Record{Offset: o.Offset, Key: bytes.Clone(o.Key), Value: bytes.Clone(o.Value), Headers: o.Headers}
	r.Headers.Encoded = bytes.Clone(r.Headers.Encoded)
	if !hasHeader(&r, record.HeaderOp) {
		r.Headers.Add(record.HeaderOp, o.note.Op.Name())
	}
	return r
}

func hasHeader(r *record.Record, wanted string) bool {
	for name := range r.Headers.All() {
		if string(name) == wanted {
			return true
		}
	}
	return false
}

func (c *checker) checkRun(ctx context.Context) error {
	records, signed := c.gathered, &c.gathering
	c.gathered = c.gathered[:0]
	v, err := c.verifyBy(ctx, c.signer, signed.Session, func(s *run.Session) error { return c.verifier.Verify(s, signed, c.stream.Name, records) })
	if err != nil {
		return err
	}
	for i := range records {
		c.conclude(&records[i], c.signer, signed, uint32(i), v)
		if v.by != nil && c.proved != nil {
			c.proved(&records[i], v.by, c.admitted, func() []byte { return c.verifier.AppendProof(nil, signed, i, true) })
		}
	}
	return nil
}

func (c *checker) checkAlone(ctx context.Context, o *opened, session record.ID) error {
	source, r := string(o.note.Source), asSigned(o)
	v, err := c.verifyBy(ctx, source, session, func(s *run.Session) error {
		_, _, err := c.alone.Verify(s, c.stream.Name, &r, o.note.Proof)
		return err
	})
	if err != nil {
		return err
	}
	var signed run.Run
	index, _ := signed.ParseProof(o.note.Proof)
	c.conclude(&r, source, &signed, uint32(index), v)
	if v.by != nil && c.proved != nil {
		c.proved(&r, v.by, o.note.Admitted, func() []byte { return bytes.Clone(o.note.Proof) })
	}
	return nil
}

// conclude counts a signed record. Without evidence its number still counts, since the seal vouches for it.
func (c *checker) conclude(r *record.Record, source string, signed *run.Run, index uint32, v verification) {
	switch {
	case v.mismatch != nil:
		c.fail(proof.BadSignature, r.Offset, source, v.mismatch)
		return
	case v.by == nil || v.by.scheme == "":
		c.count(r.Offset, &c.page.Unproven)
	default:
		c.count(r.Offset, &c.page.Signed)
	}
	if !c.concerns(r.Offset) || hasHeader(r, headerResealed) {
		return
	}
	key, number := signerKey{source, signed.Session, signed.Bound}, signed.First+uint64(index)
	if i, ok := c.latest[key]; ok && c.page.Stretches[i].First+c.page.Stretches[i].Count == number {
		c.page.Stretches[i].Count++
		return
	}
	if c.latest == nil {
		c.latest = map[signerKey]int{}
	}
	c.latest[key] = len(c.page.Stretches)
	c.page.Stretches = append(c.page.Stretches, proof.Stretch{Source: source, Session: signed.Session, Bound: signed.Bound, First: number, Count: 1, Offset: r.Offset})
}

// abandonRun gives up on a run whose other records did not follow.
func (c *checker) abandonRun() {
	for i := range c.gathered {
		c.lacksNeighbours(c.gathered[i].Offset, c.signer, fmt.Errorf("its run has %d records, and only %d are stored together", c.gathering.Count, len(c.gathered)))
	}
	c.gathered = c.gathered[:0]
}

func (c *checker) lacksNeighbours(offset int64, source string, err error) {
	if c.stream.EverCompacted() { // it was stored before compaction was switched on
		c.count(offset, &c.page.Unproven)
	} else {
		c.fail(proof.BadSignature, offset, source, err)
	}
}

// A verification has neither field set if the session's header is gone.
type verification struct {
	by       *evidence
	mismatch error
}

// verifyBy tries each header of a session, and before it gives up looks once for newer ones.
func (c *checker) verifyBy(ctx context.Context, source string, session record.ID, verify func(*run.Session) error) (v verification, err error) {
	key := signerKey{source: source, session: session}
	for recall := true; ; recall = false {
		headers, err := c.findEvidence(ctx, source, session, recall)
		if err != nil {
			return v, fmt.Errorf("cannot read the header of session %s: %w", session, err)
		}
		for _, e := range headers {
			if v.mismatch = verify(e.session); v.mismatch == nil {
				return verification{by: e}, nil
			}
		}
		if c.reread[key] {
			return v, nil
		}
		if c.reread == nil {
			c.reread = map[signerKey]bool{}
		}
		c.reread[key] = true
	}
}
