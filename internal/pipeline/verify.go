package pipeline

import (
	"context"
	"time"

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
	fresh, err := a.claim(ctx, r)
	if err != nil || !fresh {
		return err
	}
	a.setSource(s.Source)
	if s.Source == a.Principal.Name {
		err = a.judge(records, a.Caller)
	} else { // a relay lends the source no right of its own
		source := Caller{Principal: record.NewPrincipal(record.Identity{Name: s.Source}), Peer: a.Peer}
		err = a.judge(records, a.Caller, source)
		a.admission.relayed(source, len(records))
	}
	if err != nil {
		return err
	}
	if err := a.keep(ctx, s); err != nil {
		return err
	}
	return a.storeAll(ctx, records, &r.Run)
}
