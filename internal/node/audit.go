package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// Audit says how the audit log is kept.
type Audit struct {
	Flush      time.Duration `yaml:"flush"`
	Checkpoint time.Duration `yaml:"checkpoint"`
}

var defaultAudit = Audit{Flush: time.Second, Checkpoint: 10 * time.Second}

func (a Audit) check(p *problems) {
	atLeast(p, "audit.flush", a.Flush, 10*time.Millisecond)
	// A change that has no entry after a checkpoint's time is taken for lost, and audited again.
	if a.Checkpoint < 2*a.Flush {
		p.add("audit.checkpoint", fmt.Sprintf("is %v, which is less than twice audit.flush", a.Checkpoint), fmt.Sprintf("write %v or more", 2*a.Flush))
	}
}

// An auditor takes events from the start, before there is a log to keep them in.
type auditor = audit.Gatherer

// emit is the sink of every event. Reads and writes are too many for the process's log.
func (n *Node) emit(e record.Event) {
	if e.Revision == 0 {
		n.auditor.Note(e)
		n.counts.note(e)
	}
	if e.Kind != record.WasRead && e.Kind != record.WasWritten {
		n.observed.Note(e)
		n.events.write(e)
	}
}

func (n *Node) auditChange(actor string, before *catalog.State, changes []catalog.Change) {
	n.auditor.NoteChange(actor, before, changes)
	n.counts.events[record.Changed].Add(float64(max(1, len(changes))))
}

// auditedFlushes is how many may wait for the engine, which writes the audit stream.
const auditedFlushes = 4096

func (n *Node) passToEngine(entries []*audit.Entry) {
	select {
	case n.audited <- entries:
	default:
		n.emit(record.Event{Kind: record.Fault, Reason: "the audit stream lacks some events, which only the audit log has"})
	}
}

func (n *Node) openAudit(ctx context.Context) error {
	c := n.config
	topic, err := openAuditTopic(ctx, n.cluster, c)
	if err != nil {
		return err
	}
	n.audited = make(chan []*audit.Entry, auditedFlushes)
	n.audit, err = audit.Open(ctx, audit.Config{
		Topic: topic, Keys: n.keys, Gatherer: &n.auditor, History: n.journal.History, Events: n.emit,
		InForce: func() (string, uint64) { return n.policy.Bundle(), n.journal.State().Revision },
		Replica: "replica " + n.name + " on " + thisHost(), MemoryFile: filepath.Join(c.StateDir, "audit"),
		Flush: c.Audit.Flush, Checkpoint: c.Audit.Checkpoint, Tap: n.passToEngine,
	})
	if err == nil {
		n.run(n.audit.Run)
	}
	return err
}

func thisHost() string {
	if name, err := os.Hostname(); err == nil {
		return name
	}
	return "an unknown host"
}
