package pipeline

// A stream that is sealed end to end is an ordinary signed stream whose payloads the
// gateway cannot read. It keeps each source key's wrapped copies, gives every reader
// its own, and admits nothing under a key that a revoked reader holds.

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	wrapsContext = "wraps v1" // in the sessions log

	opaque = "the stream is sealed end to end, so no filter, mask, rule over content or view can apply to it"
)

var (
	errNoWraps    = &Refusal{Invalid, "its key was never given to the gateway, wrapped for its readers"}
	errNotWrapped = errors.New("its key was not wrapped for this reader, whom its source did not know or who could not read then")
)

type wraps struct {
	readers map[string][]byte
	sound   atomic.Pointer[moment] // when all of them could last read
}

// A moment is all that a decision depends on.
type moment struct {
	revision uint64
	bundle   string
	second   int64
}

func wrapsID(stream record.ID, source string, key []byte) record.ID {
	sum := sha256.Sum256(slices.Concat(stream[:], key, []byte(source)))
	return record.ID(sum[:])
}

// MayRead reports whether a user could read a stream in some session of its own.
func (p *Pipeline) MayRead(name string, stream *catalog.Stream) bool {
	sessions := [][]string{nil}
	if user := p.cfg.Catalog().Users[name]; user != nil && user.Suspended {
		return false
	} else if user != nil {
		sessions = slices.AppendSeq(sessions, slices.Chunk(user.Roles, 1))
	}
	return slices.ContainsFunc(sessions, func(roles []string) bool {
		reader := record.NewPrincipal(record.Identity{Name: name, Activate: roles})
		cleared, _ := p.cfg.Policy.ReadsAt(reader, stream.Name, stream.Label)
		return cleared && p.cfg.Policy.Allow(reader, record.Read, record.Stream.Named(stream.Name)).Allowed
	})
}

// KeepWraps makes a source's wrapped key durable.
func (p *Pipeline) KeepWraps(ctx context.Context, stream *catalog.Stream, w endtoend.Wraps) error {
	if len(w.Key) != len(seal.KeyID{}) || len(w.Readers) == 0 || len(w.Readers) > endtoend.MaxReaders {
		return refuse(Invalid, "a key has an id of %d bytes, and from 1 to %d readers", len(seal.KeyID{}), endtoend.MaxReaders)
	}
	for name, wrapped := range w.Readers {
		if len(wrapped) != endtoend.WrappedSize {
			return refuse(Invalid, "the key for %.64q has %d bytes in place of %d", name, len(wrapped), endtoend.WrappedSize)
		}
	}
	key, err := p.cfg.Keys.PurposeKey(ctx, sessionsPurpose)
	if err != nil {
		return err
	}
	id := wrapsID(stream.ID, w.Source, w.Key)
	entry, _ := json.Marshal(w.Readers) // plain data cannot fail
	_, err = p.cfg.Sessions.Append(ctx, id[:], key.SealEntry(append([]byte(wrapsContext), id[:]...), entry))
	return err
}

func (p *Pipeline) findWraps(ctx context.Context, stream *catalog.Stream, source []byte, key seal.KeyID) (*wraps, error) {
	id := wrapsID(stream.ID, string(source), key[:])
	if w := p.wraps.get(id); w != nil {
		return w, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for entry, err := range p.sessionEntries(ctx, wrapsContext, id) {
		if err != nil {
			return nil, fmt.Errorf("cannot read a wrapped key: %w", err)
		}
		if w := new(wraps); json.Unmarshal(entry, &w.readers) == nil {
			p.wraps.put(id, w)
			return w, nil
		}
	}
	return nil, errNoWraps
}

// checkSealed refuses what a source did not seal, or sealed for someone who may no longer read.
func (a *admitter) checkSealed(ctx context.Context, records []record.Record) error {
	var last seal.KeyID
	for i := range records {
		envelope, ok := endtoend.Envelope(&records[i])
		if !ok {
			return a.refuseRecord(Invalid, &records[i], errors.New("the stream is sealed end to end, and this record is not\n"+
				`hint: list the stream under "end_to_end" in the source's profile`))
		}
		if i > 0 && envelope.Key == last {
			continue
		}
		last = envelope.Key
		w, err := a.findWraps(ctx, a.Stream, a.note.Source, envelope.Key)
		if err != nil {
			return err
		}
		now := moment{a.cfg.Catalog().Revision, a.cfg.Policy.Bundle(), a.cfg.Now().Unix()}
		if sound := w.sound.Load(); sound != nil && *sound == now {
			continue
		}
		for name := range w.readers {
			if !a.MayRead(name, a.Stream) { // the source rotates within a second, and its retry passes
				return errLater
			}
		}
		w.sound.Store(&now)
	}
	return nil
}

// wrapped returns the reader's own copy of a record's key.
func (r *releaser) wrapped(ctx context.Context, o *opened) ([]byte, error) {
	envelope, _ := endtoend.Envelope(&o.Record)
	w, err := r.findWraps(ctx, r.Stream, o.note.Source, envelope.Key)
	if err != nil {
		return nil, err
	}
	if wrapped := w.readers[r.Principal.Name]; wrapped != nil {
		return wrapped, nil
	}
	return nil, errNotWrapped
}

// prove gives each signed record of a batch a proof of its own, for a subscriber that
// verifies. It must see the whole batch, even where the read begins inside it.
func (r *releaser) prove(ctx context.Context, records []record.Record) error {
	c := checker{shelf: r.shelf} // with the reader's keys: a run under several labels has proofs that stand alone
	r.proofs = make(map[int64][]byte, len(records))
	c.proved = func(signed *record.Record, e *evidence, _ uint32, proofAlone func() []byte) {
		p := endtoend.Proof{Session: e.header, Alone: proofAlone()}
		p.Op, _ = signed.Op() // both were read for the signature
		p.Label, _ = run.StatedLabel(signed)
		r.proofs[signed.Offset] = p.Append(nil)
	}
	for i := range records {
		if err := c.checkRecord(ctx, &records[i]); err != nil && CauseOf(err) == Fault && !errors.Is(err, errAboveClearance) {
			return err
		}
	}
	return nil
}
