package pipeline

import (
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// A selector is a view's definition, for one read. It gets each row as its reader may
// see it, and may edit it. After an error the row is withheld, unless the error wraps
// payload.ErrUnavailable.
type selector interface {
	Select(row *record.Row) (selected bool, err error)
	// Done ends the read.
	Done()
}

func (p *Pipeline) through(view, _ *catalog.Stream) (selector, error) {
	return nil, refuse(Denied, "%q is a view", view.Name) // SCAFFOLD
}
