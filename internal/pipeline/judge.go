package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/policies"
)

// maxLabels bounds the labels that one replica admits to one stream, since each costs a key.
const maxLabels = 256

// A verdict is what policy has made of one record. Only judge gives one, and store needs one.
type verdict struct {
	op    record.Op
	label record.Label
}

// judge decides whether every one of writers may write these records in the name of
// a.note.Source, and leaves a verdict for each on the bench.
func (a *admitter) judge(records []record.Record, writers ...Caller) error {
	a.verdicts = a.verdicts[:0]
	for i := range records {
		v, err := a.stated(&records[i])
		if err != nil {
			return a.refuseRecord(Invalid, &records[i], err)
		}
		a.verdicts = append(a.verdicts, v)
	}
	for _, writer := range writers {
		if err := a.applyRules(writer, records); err != nil {
			return err
		}
	}
	for _, writer := range writers {
		if err := a.authorizeOps(writer, records); err != nil {
			return err
		}
		if err := a.authorizeLabels(writer); err != nil {
			return err
		}
	}
	return nil
}

func (a *admitter) refuseRecord(cause Cause, r *record.Record, err error) error {
	return refuse(cause, "record %d: %v", r.Offset-a.batch.BaseOffset+1, err)
}

// stated is a record's verdict by its headers and its stream alone. A writer's label can only raise the stream's.
func (a *admitter) stated(r *record.Record) (v verdict, err error) {
	if v.op, err = r.Op(); err != nil || !a.reserved {
		return verdict{v.op, a.Stream.Label}, err
	}
	text, err := run.StatedLabel(r)
	if err != nil || len(text) == 0 {
		return verdict{v.op, a.Stream.Label}, err
	}
	if string(text) != a.lastStated {
		a.lastStated = string(text)
		if a.lastRaised, err = a.cfg.Policy.Join(a.Stream.Label, record.Label(a.lastStated)); err != nil {
			return v, fmt.Errorf("its header %s: %w", record.HeaderLabel, err)
		}
	}
	return verdict{v.op, a.lastRaised}, nil
}

// applyRules runs the rules over content: which rows a writer may send, and how they are labelled.
func (a *admitter) applyRules(writer Caller, records []record.Record) error {
	intake, err := a.cfg.Policy.Intake(writer.Principal, a.Stream.Name)
	if err != nil {
		return a.denyWrite(writer, fmt.Sprintf("the policy for the rows of %q cannot be evaluated", a.Stream.Name))
	}
	if intake == nil {
		return nil
	}
	if a.Stream.EndToEnd {
		return a.denyWrite(writer, opaque)
	}
	for i := range records {
		v := &a.verdicts[i]
		a.row = record.Row{Record: records[i], Op: v.op, Source: a.note.Source, Label: v.label}
		switch err := intake.Take(&a.scratch, &a.row); {
		case errors.Is(err, payload.ErrUnavailable):
			return err
		case errors.Is(err, policies.ErrRowDenied):
			if err := a.denyWrite(writer, a.refuseRecord(Denied, &records[i], err).Error()); err != nil {
				return err
			}
		case err != nil:
			return a.refuseRecord(Invalid, &records[i], err)
		}
		v.op, v.label = a.row.Op, a.row.Label
	}
	return nil
}

// denyWrite reports a denial, which a stream that is only observed lets through.
func (a *admitter) denyWrite(writer Caller, reason string) error {
	return a.deny(writer, record.Insert, a.Stream, reason)
}

func (a *admitter) authorizeOps(writer Caller, records []record.Record) error {
	var needed [record.OpDelete + 1]bool
	for i := range records {
		needed[a.verdicts[i].op] = true
		// Whatever its header says, a null removes the row, and in a compacted stream anything else replaces it.
		if records[i].Value == nil {
			needed[record.OpDelete] = true
		} else if a.Stream.Compacted {
			needed[record.OpUpdate] = true
		}
	}
	for op := record.OpInsert; op <= record.OpDelete; op++ {
		if !needed[op] {
			continue
		}
		if err := a.Authorize(writer, op.Right(), a.Stream); err != nil {
			return err
		}
	}
	return nil
}

// authorizeLabels is "no write down".
func (a *admitter) authorizeLabels(writer Caller) error {
	for rest := a.verdicts; len(rest) > 0; {
		label, count := rest[0].label, 1
		for count < len(rest) && rest[count].label == label {
			count++
		}
		rest = rest[count:]

		decision, declassified := a.cfg.Policy.WritesAt(writer.Principal, a.Stream.Name, label)
		switch {
		case !decision.Allowed:
			if err := a.denyWrite(writer, decision.Reason); err != nil {
				return err
			}
		case declassified:
			a.admission.declassified(writer, count)
		}
		if err := a.admitLabel(label); err != nil {
			return err
		}
	}
	return nil
}

func (a *admitter) admitLabel(label record.Label) error {
	switch {
	case label == a.Stream.Label:
	case a.Stream.Seal == catalog.SealNone:
		return refuse(Invalid, "a record has the label %q, and the stream is not sealed, so the broker could read it\n"+
			`hint: "weir stream alter %s --seal record"`, a.cfg.Policy.LabelName(label), a.Stream.Name)
	case !a.labels.admit(a.Stream.ID, label):
		return refuse(Invalid, "the stream has records under %d labels, which is the limit\nhint: use fewer combinations of categories", maxLabels)
	}
	return nil
}

// labelsInUse is, for each stream, the labels that this replica has admitted besides the stream's own.
type labelsInUse struct {
	mu       sync.Mutex
	byStream map[record.ID][]record.Label
}

func (l *labelsInUse) admit(stream record.ID, label record.Label) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch labels := l.byStream[stream]; {
	case slices.Contains(labels, label):
		return true
	case len(labels) >= maxLabels:
		return false
	case l.byStream == nil:
		l.byStream = map[record.ID][]record.Label{}
	}
	l.byStream[stream] = append(l.byStream[stream], label)
	return true
}
