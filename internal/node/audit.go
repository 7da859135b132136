package node

import (
	"context"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func (n *Node) emit(e record.Event) {
	if e.Kind == record.WasRead || e.Kind == record.WasWritten {
		return
	}
	n.observed.Note(e)
	n.events.write(e)
}

type auditor struct{} // SCAFFOLD

func (n *Node) auditChange(actor string, before *catalog.State, changes []catalog.Change) {} // SCAFFOLD

// Audit says how the audit log is kept.
type Audit struct{}

var defaultAudit = Audit{}

func (a Audit) check(*problems) {} // SCAFFOLD

func (n *Node) openAudit(context.Context) error { return nil } // SCAFFOLD
