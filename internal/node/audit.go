package node

import (
	"context"

	"github.com/weirproxy/weir/internal/record"
)

func (n *Node) emit(e record.Event) {
	n.observed.Note(e)
	n.events.write(e)
}

// Audit says how the audit log is kept.
type Audit struct{}

var defaultAudit = Audit{}

func (a Audit) check(*problems) {} // SCAFFOLD

func (n *Node) openAudit(context.Context) error { return nil } // SCAFFOLD
