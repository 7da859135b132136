package node

import (
	"errors"

	"github.com/weirproxy/weir/internal/record"
)

// Failed delivers one of these when a user with that right asks for it.
var (
	ErrRestart  = errors.New("this replica was asked to restart")
	ErrShutdown = errors.New("this replica was asked to shut down")
)

func (n *Node) stopFor(right record.Right) {
	if right == record.Restart {
		n.fail(ErrRestart)
	} else {
		n.fail(ErrShutdown)
	}
}
