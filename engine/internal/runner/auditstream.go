package runner

// Each replica writes what it audits to the audit stream too, if there is one, so that queries can watch Weir itself.

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/wire"
)

// AuditContent is what the audit stream offers.
const AuditContent = "ts TIMESTAMP, kind STRING, principal STRING, action STRING, object STRING, " +
	"records BIGINT, events BIGINT, peer STRING, token STRING, subject STRING, reason STRING"

type auditEvent struct {
	At        time.Time        `json:"ts"`
	Kind      record.EventKind `json:"kind"`
	Principal string           `json:"principal,omitempty"`
	Action    record.Right     `json:"action,omitempty"`
	Object    string           `json:"object,omitempty"`
	Records   int64            `json:"records"`
	Events    int64            `json:"events"`
	Peer      string           `json:"peer,omitempty"`
	Token     string           `json:"token,omitempty"`
	Subject   string           `json:"subject,omitempty"`
	Reason    string           `json:"reason,omitempty"`
}

// An auditWriter holds what the brokers have not taken yet.
type auditWriter struct {
	*Service
	writer  wire.Transactor
	waiting []record.Record
	bytes   int
	failing bool
	dropped int
}

func (s *Service) writeAuditStream(ctx context.Context) {
	w := &auditWriter{Service: s}
	defer w.hangUp()
	var retry <-chan time.Time
	for {
		var entries []*audit.Entry
		select {
		case <-ctx.Done():
			return
		case entries = <-s.cfg.Audited:
		case <-retry:
			retry = nil
		}
		stream := s.cfg.Catalog().AuditStream()
		if stream == nil {
			w.waiting, w.bytes = nil, 0
			continue
		}
		if w.add(stream, entries); retry != nil || len(s.cfg.Audited) > 0 {
			continue
		}
		err := w.flush(ctx, stream)
		switch {
		case err != nil && !w.failing && ctx.Err() == nil:
			w.fault(stream, fmt.Sprintf("cannot write to the audit stream, and will try again: %v", err))
		case err == nil && w.dropped > 0:
			w.fault(stream, fmt.Sprintf("the audit stream lacks %s, which only the audit log has", plural.Of(w.dropped, "event")))
			w.dropped = 0
		}
		if w.failing = err != nil; w.failing {
			retry = time.After(auditRetry)
		}
	}
}

func (w *auditWriter) fault(stream *catalog.Stream, reason string) {
	w.cfg.Events(record.Event{Kind: record.Fault, Object: record.Stream.Named(stream.Name), Reason: reason})
}

// add leaves out the reading and writing that the stream itself causes, which would never end.
func (w *auditWriter) add(stream *catalog.Stream, entries []*audit.Entry) {
	for _, e := range entries {
		traffic := e.Kind == record.WasRead || e.Kind == record.WasWritten
		if traffic && (e.Peer == enginePeer || e.Object == record.Stream.Named(stream.Name).String()) {
			continue
		}
		value, _ := json.Marshal(auditEvent{ // plain data cannot fail
			e.Time.Truncate(time.Millisecond), e.Kind, e.User, e.Right, e.Object, e.Count, max(e.Events, 1), e.Peer, e.Token, e.Subject, clip(e.Reason),
		})
		if w.bytes > maxAuditBytes {
			w.dropped++
			continue
		}
		w.waiting, w.bytes = append(w.waiting, record.Record{Timestamp: e.Time.UnixMilli(), Value: value}), w.bytes+len(value)
	}
}

// flush writes as the stream's owner, for as long as that may read the audit log.
func (w *auditWriter) flush(ctx context.Context, stream *catalog.Stream) (err error) {
	if len(w.waiting) == 0 {
		return nil
	}
	v := w.viewer(pipeline.Caller{Principal: record.NewPrincipal(record.Identity{Name: stream.Owner, Login: record.ByPassword}), Peer: enginePeer})
	switch {
	case !w.cfg.Serving():
		return errNotServing
	case !v.may(record.Audit, record.TheCluster) || !v.may(record.Insert, record.Stream.Named(stream.Name)):
		w.dropped, w.waiting, w.bytes = w.dropped+len(w.waiting), nil, 0
		return denied("its owner no longer has the audit right, or may not write to it")
	case w.writer == nil:
		if w.writer, err = w.cfg.Broker.Transactor(ctx, w.cfg.Prefix+"audit_"+w.cfg.Replica); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var parcels []*parcel
	for records := range slices.Chunk(w.waiting, webhookBatch) {
		p, err := w.admitRecords(ctx, pipeline.Write{Caller: v.Caller, Stream: stream, Query: pipeline.TheAuditLog}, records)
		if err != nil {
			settleAll(parcels, pipeline.NotStored)
			return err
		}
		parcels = append(parcels, p)
	}
	if err = deliver(ctx, w.writer, parcels); err != nil {
		w.hangUp()
		return err
	}
	w.waiting, w.bytes = nil, 0
	return nil
}

func (w *auditWriter) hangUp() {
	if w.writer != nil {
		w.writer.Close()
		w.writer = nil
	}
}
