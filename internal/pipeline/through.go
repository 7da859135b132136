package pipeline

import (
	"errors"
	"runtime"
	"sync"
	"weak"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/pipeline/through"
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

// selections keeps each view compiled for as long as a catalog holds that version of it.
type selections struct {
	byView sync.Map // weak.Pointer[catalog.Stream] to *selection
}

type selection struct {
	base weak.Pointer[catalog.Stream]
	view *through.View
}

// authorizeThrough is a view's own part in authorizing a read of base.
func (p *Pipeline) authorizeThrough(c Caller, view, base *catalog.Stream) error {
	if err := p.Authorize(c, record.Read, view); err != nil {
		return err
	}
	if err := p.cfg.Policy.CheckThrough(c.Principal, view.Name, base.Name); err != nil {
		return p.deny(c, record.Read, view, err.Error())
	}
	return nil
}

func (p *Pipeline) through(view, base *catalog.Stream) (selector, error) {
	if view.View == nil || view.View.Base != base.ID {
		return nil, refuse(Denied, "%q is not a view of the stream that is read", view.Name)
	}
	cache, key := &p.selections.byView, weak.Make(view)
	if known, ok := cache.Load(key); ok && known.(*selection).base.Value() == base {
		return known.(*selection).view.Begin(), nil
	}
	compiled, err := through.Compile(&view.View.Selection, base, p.cfg.Schemas)
	switch {
	case errors.Is(err, payload.ErrUnavailable):
		return nil, refuse(Fault, "cannot read the view %q yet: %v", view.Name, err)
	case err != nil:
		return nil, refuse(Invalid, "the view %q no longer suits its stream: %v", view.Name, err)
	}
	if _, replaced := cache.Swap(key, &selection{weak.Make(base), compiled}); !replaced {
		runtime.AddCleanup(view, cache.Delete, any(key))
	}
	return compiled.Begin(), nil
}
