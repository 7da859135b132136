package runner

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/engine/internal/checkpoint"
	"github.com/weirproxy/weir/engine/internal/result"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// commit stores, in one transaction, the results since the last commit, the state that they leave,
// and the positions that they reach. After an error the shard must start again from its checkpoint.
func (h *shard) commit() (err error) {
	if err := h.ctx.Err(); err != nil { // work that it cut short must not be stored
		return err
	}
	h.merge()
	h.takePositions()
	var parcels []*parcel
	defer func() {
		outcome := pipeline.Stored
		if err != nil {
			outcome = pipeline.Lost
		}
		for _, p := range parcels {
			// The shard starts again, and must not fail again for one query's sake.
			if p.admission.Settle(outcome, p.Offset); err != nil && p.Refusal.Load() != nil {
				h.refused.Store(h.partOf(p.query), fmt.Errorf("the brokers refuse its records for %q: %w", p.Topic, *p.Refusal.Load()))
			}
		}
	}()
	var done []*job
	for j := range h.worked {
		if j.team != nil && j.team.call.unsettled() {
			continue
		}
		own, err := h.store(j)
		if parcels, done = append(parcels, own...), append(done, j); err != nil {
			return err
		}
	}
	h.notePositions()
	entries, err := h.book.Take(h.ctx)
	if err == nil && len(entries) > 0 {
		err = h.writer.Send(h.ctx, h.own(CheckpointsTopic, entries...))
	}
	if err == nil {
		err = h.writer.Commit(h.ctx)
	}
	for _, j := range done {
		j.saved, j.savedVersion, j.savedTeam = j.progress, j.version, j.team
		delete(h.worked, j)
	}
	h.commitAt = time.Time{}
	return err
}

func (h *shard) own(topic string, records ...record.Record) *wire.Delivery {
	for i := range records {
		records[i].Timestamp = time.Now().UnixMilli()
	}
	return &wire.Delivery{Topic: h.cfg.Prefix + topic, Partition: int32(h.number), Records: records}
}

func (h *shard) writeState(chunk record.Record) error {
	return h.writer.Send(h.ctx, h.own(StateTopic, chunk))
}

// store adds one job's part to the transaction. If its results are refused, it is stopped instead.
func (h *shard) store(j *job) (parcels []*parcel, err error) {
	if j.team != nil {
		if parcels, err = h.admitAll(j); err != nil {
			settleAll(parcels, pipeline.NotStored)
			if parcels = nil; pipeline.CauseOf(err) == pipeline.Fault {
				return nil, err
			}
			h.stop(j, err)
		}
	}
	results := parcels
	if j.replaced != nil {
		deletes, err := h.wipe(j)
		if parcels = append(parcels, deletes...); err != nil {
			return parcels, err
		}
	}
	for _, p := range results {
		if err := h.send(p); err != nil {
			return parcels, err
		}
	}
	if id := j.query.ID; j.team != nil {
		if j.afresh {
			j.afresh, err = false, j.progress.State.Drop(id, h.writeState)
		}
		if err := errors.Join(err, j.progress.State.Save(h.ctx, h.cfg.Keys, id, j.team.label, j.store, h.writeState), j.store.Err()); err != nil {
			return parcels, err
		}
		if j.progress.Position, j.progress.StateBytes = j.team.id, j.store.Size(); j.version != j.savedVersion {
			h.book.Put(checkpoint.OfVersion, id, j.version)
		}
	}
	h.book.Put(checkpoint.OfJob, j.query.ID, &j.progress)
	return parcels, nil
}

func (h *shard) send(p *parcel) error {
	err := h.writer.Send(h.ctx, &p.Delivery)
	p.Records = nil
	return err
}

// wipe deletes the rows of a table that was replaced. They may be many, so they are sent as they
// are found, and a refusal can only fail the whole commit.
func (h *shard) wipe(j *job) (parcels []*parcel, err error) {
	defer j.dropReplaced()
	var deletes []result.Record
	size := 0
	send := func() {
		for ; len(deletes) > 0 && err == nil; size = 0 {
			var p *parcel
			if p, deletes, err = h.admit(j, j.query.Results, deletes); err == nil {
				parcels, err = append(parcels, p), h.send(p)
			} else if pipeline.CauseOf(err) != pipeline.Fault {
				h.refused.Store(h.partOf(j.query.ID), err)
			}
		}
	}
	j.replaced.Wipe(func(r result.Record) {
		if r.Label, size = j.replaced.label, size+len(r.Key)+128; err == nil {
			deletes, j.progress.Results = append(deletes, r), j.progress.Results+1
		}
		if size > batchBytes {
			send()
		}
	})
	send()
	return parcels, errors.Join(err, j.replaced.store.Err())
}

func (h *shard) admitAll(j *job) (parcels []*parcel, err error) {
	if j.takeChanges(); j.failure() != nil {
		return nil, invalid("%v", j.failure())
	}
	for _, out := range []struct {
		catalog.Output
		records []result.Record
	}{{j.query.Results, j.results}, {j.query.Errors, j.errors}, {j.query.Late, j.late}} {
		for len(out.records) > 0 {
			var p *parcel
			if p, out.records, err = h.admit(j, out.Output, out.records); err != nil {
				return parcels, err
			}
			parcels = append(parcels, p)
		}
	}
	j.forgetOutput()
	return parcels, nil
}

// admit has the pipeline label and seal one batch of the results, and returns the rest.
func (h *shard) admit(j *job, to catalog.Output, results []result.Record) (p *parcel, rest []result.Record, err error) {
	stream := to.In(h.cfg.Catalog())
	if stream == nil {
		return nil, nil, invalid("its stream %q was dropped\nhint: drop the query, and create it again", to.Name)
	}
	var records []record.Record
	for size, now := 0, time.Now().UnixMilli(); size < batchBytes && len(results) > 0; results = results[1:] {
		r := &results[0]
		next := record.Record{Timestamp: now, Key: r.Key, Value: r.Value}
		next.Headers.AddApplication(r.Trace)
		if r.Op == record.OpUpdate {
			next.Headers.Add(record.HeaderOp, r.Op.Name())
		}
		if r.Label != "" {
			next.Headers.Add(record.HeaderLabel, []byte(h.cfg.Policy.LabelName(r.Label)))
		}
		records, size = append(records, next), size+len(r.Key)+len(r.Value)+len(r.Trace.Encoded)+128
	}
	if p, err = h.admitRecords(h.ctx, pipeline.Write{Caller: j.team.Caller, Stream: stream, Query: j.query.Name}, records); err != nil {
		return nil, nil, err
	}
	p.query = j.query.ID
	return p, results, nil
}

// takePositions finds where the teams that have moved now are. One whose position would not fit a record is stopped.
func (h *shard) takePositions() {
	for t := range h.teams {
		if t.reached = nil; !t.moved || t.call.unsettled() || len(t.jobs) == 0 {
			continue
		}
		t.reached = t.position()
		t.reached.At, t.reached.Waiting = time.Now().UTC().Truncate(time.Millisecond), clip(t.waitsFor(t.reached.Waiting))
		if t.reached.Replica = h.cfg.Replica; t.reached.Size() > maxPositionBytes {
			for j := range t.jobs {
				h.stop(j, errors.New("it matches too many streams and partitions\nhint: put a pattern of names before its content"))
			}
		}
	}
}

// notePositions writes the positions that have moved, and deletes those that no job has.
func (h *shard) notePositions() {
	for t := range h.teams {
		switch {
		case len(t.jobs) == 0:
			h.book.Delete(checkpoint.OfPosition, t.id)
			delete(h.teams, t)
			t.stopSpilling()
		case t.reached != nil:
			t.saved, t.moved = t.reached, false
			h.book.Put(checkpoint.OfPosition, t.id, t.saved)
		}
	}
	if h.restored == nil {
		return
	}
	for _, j := range h.jobs {
		if _, unplaced := h.restored[j.progress.Position]; unplaced {
			return
		}
	}
	for id := range h.restored {
		h.book.Delete(checkpoint.OfPosition, id)
	}
	h.restored = nil
}

// merge joins the teams that have the same inputs and have come to the same place.
func (h *shard) merge() {
	alike := map[string][]*team{}
	for t := range h.teams {
		if len(t.jobs) > 0 {
			alike[t.signature] = append(alike[t.signature], t)
		}
	}
	for _, teams := range alike {
		if len(teams) == 1 {
			continue
		}
		hosts := map[string]*team{}
		for _, t := range teams {
			at := placeKey(t.position())
			host := hosts[at]
			if host == nil || len(host.jobs) < len(t.jobs) {
				hosts[at], host, t = t, t, host
			}
			if t != nil {
				h.absorb(host, t)
			}
		}
	}
}

func (h *shard) absorb(host, t *team) {
	for i, in := range t.feed.Inputs {
		host.feed.Inputs[i].Reach(in.Watermark())
	}
	for j := range t.jobs {
		j.progress.Events += t.events
		h.part(j)
		h.join(j, host)
	}
	host.moved = true
}
