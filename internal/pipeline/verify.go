package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

// admitRuns verifies and stores a signed batch, which must consist of whole runs.
func (a *admitter) admitRuns(ctx context.Context) error {
	var s *session
	for rest := a.records; len(rest) > 0; {
		sessionHeader, runHeader := signatureHeaders(&rest[0])
		r := replay.Run{Stream: a.Stream.ID, At: run.Place{Partition: a.Partition, Producer: a.batch.Producer}}
		if runHeader == nil || sessionHeader == nil && s == nil {
			return refuse(Invalid, "record %d of the batch is covered by no signature", len(a.records)-len(rest)+1)
		}
		if err := r.Parse(runHeader); err != nil {
			return &Refusal{Invalid, err.Error()}
		}
		if sessionHeader != nil {
			var err error
			if s, err = a.session(sessionHeader); err != nil {
				return err
			}
		}
		r.Source = s.Source
		records := rest[:min(int(r.Count), len(rest))]
		if err := a.admitRun(ctx, s, &r, records); err != nil {
			return err
		}
		rest = rest[len(records):]
	}
	return nil
}

func signatureHeaders(r *record.Record) (sessionHeader, runHeader []byte) {
	for name, value := range r.Headers.All() {
		switch string(name) {
		case record.HeaderSession:
			sessionHeader = value
		case record.HeaderRun:
			runHeader = value
		}
	}
	return sessionHeader, runHeader
}

func (a *admitter) admitRun(ctx context.Context, s *session, r *replay.Run, records []record.Record) error {
	if err := a.verifier.Verify(s.Session, &r.Run, a.Stream.Name, records); err != nil {
		return &Refusal{Invalid, err.Error()}
	}
	if r.Bound && r.Place != r.At {
		return refuse(Invalid, "it was signed for another partition or producer, so this is a replay")
	}
	if err := a.checkFreshness(time.UnixMilli(r.Signed)); err != nil {
		return err
	}
	if s.Source != a.Principal.Name { // a relay lends the source no right of its own
		source := Caller{record.NewPrincipal(record.Identity{Name: s.Source}), a.Peer}
		if err := a.authorizeOps(source, records); err != nil {
			return err
		}
	}
	fresh, err := a.claim(ctx, r)
	if err != nil || !fresh {
		return err
	}
	if err := errors.Join(a.keep(ctx, s), a.chooseKey(ctx)); err != nil {
		return err
	}
	a.setSource(s.Source)
	for i := range records {
		a.proof = a.verifier.AppendProof(a.proof[:0], &r.Run, i, a.Stream.Compacted)
		a.note.Proof = a.proof
		if err := a.store(&records[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *admitter) checkFreshness(signed time.Time) error {
	switch age := a.cfg.Now().Sub(signed); {
	case age > a.cfg.Freshness:
		return refuse(Invalid, "it was signed %v ago, and only %v is allowed: it is a replay, or a clock is wrong", age.Round(time.Second), a.cfg.Freshness)
	case age < -a.cfg.ClockSkew:
		return refuse(Invalid, "it is dated %v ahead of the gateway's clock\nhint: synchronize the source's clock", (-age).Round(time.Second))
	}
	return nil
}

// claim takes the run's numbers. It reports false for a retry of what is stored already.
func (a *admitter) claim(ctx context.Context, r *replay.Run) (fresh bool, err error) {
	if err := a.recall(ctx, a.Stream, r); err != nil {
		return false, err
	}
	for searched := false; err == nil; {
		switch v := a.replays.Claim(&a.admission.ticket, r, searched); v.Answer {
		case replay.Fresh:
			return true, a.keepsWhole(a.admission.repeats)
		case replay.Stored:
			if !a.admission.repeats && a.out.Header.Count == 0 {
				a.admission.repeats, a.admission.repeatOffset = true, v.Offset
			}
			return false, a.keepsWhole(a.out.Header.Count > 0)
		case replay.Pending:
			err, searched = await(ctx, v.Settled), false
		case replay.Unknown:
			err, searched = a.settle(ctx, a.Stream, r, v.Lost), true
		case replay.Full:
			return false, errors.New("the source has too many sessions, or too many gaps in its numbering")
		default:
			return false, refuse(Invalid, "its run has been submitted before, so this is a replay")
		}
	}
	return false, err
}

// keepsWhole refuses to leave records out of an idempotent producer's batch. Such a
// producer repeats whole batches, so a part that is stored already is no retry.
func (a *admitter) keepsWhole(partlyStored bool) error {
	if partlyStored && a.batch.Producer.Idempotent() {
		return refuse(Invalid, "part of it has been submitted before, so this is a replay")
	}
	return nil
}

func await(ctx context.Context, settled <-chan struct{}) error {
	select {
	case <-settled:
		return nil
	case <-time.After(patience):
		return errors.New("the broker has not answered an earlier attempt at the same run")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// session returns the verified session that a header describes. Whether its source
// may still use it, and through this login, is checked every time.
func (a *admitter) session(header []byte) (*session, error) {
	s, verified := a.sessions.find(header)
	if !verified {
		parsed, err := run.ParseSession(header)
		if err != nil {
			return nil, &Refusal{Invalid, err.Error()}
		}
		s = &session{Session: parsed, header: slices.Clone(header)}
	}
	source := a.cfg.Catalog().Users[s.Source]
	if s.Source != a.Principal.Name && (source == nil || !slices.Contains(source.Relays, a.Principal.Name)) {
		return nil, refuse(Invalid, "it is signed as %.64q, and only that source, or a relay that it named, may submit it", s.Source)
	}
	key, enrolled := enrolledKey(source, s.Session)
	if !enrolled {
		return nil, refuse(Invalid, "it is signed with a key that is not enrolled for %q\n"+
			`hint: an admin enrols one with "weir user enrol"`, s.Source)
	}
	if verified {
		return s, nil
	}
	if err := s.Verify(key); err != nil {
		return nil, &Refusal{Invalid, err.Error()}
	}
	return a.sessions.add(s), nil
}

func enrolledKey(source *catalog.User, s *run.Session) (run.PublicKey, bool) {
	if source != nil {
		for _, k := range source.Keys {
			if key := (run.PublicKey{Scheme: k.Scheme, DER: k.PublicKey}); s.Names(key) {
				return key, true
			}
		}
	}
	return run.PublicKey{}, false
}
