package policies

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/view"
)

// A View is the rows and fields that one reader sees of one stream. It may be
// shared between goroutines. A nil View sees everything.
type View view.View

// Scratch is the working memory of one caller of Show or Take. Its zero value is ready.
type Scratch view.Scratch

// View returns what p sees of a stream, given that Allow lets it read there. It
// is nil if p sees every row and field.
//
// Ask again for each batch. The pointer stays the same until the catalog or the
// rules change or, if the rules read the clock, until the next second.
func (e *Engine) View(p *record.Principal, stream string) (*View, error) {
	r := e.revision()
	v, err := recall(e, r, r.views, p, record.Read, record.Stream.Named(stream), func(e *Engine, run *query.Run, input ast.Object) (*View, error) {
		v, err := view.New(run, input, e.setting(run.Catalog, stream))
		return (*View)(v), err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot work out the rows and masks of %q: %w", stream, err)
	}
	return v, nil
}

var previewSecret = []byte("a preview's hashes hide nothing from who previews")

// Preview is View for someone else's eyes. Its hashes are under another secret, or whoever previews one
// stream could work out which values lie behind the hashes of another.
func (e *Engine) Preview(p *record.Principal, stream string) (*View, error) {
	apart := e.Fixed(e.cfg.Catalog(), e.cfg.Now())
	apart.cfg.Secret = previewSecret
	return apart.View(p, stream)
}

var singledOut = declareMemo[bool]()

var errRulesForAView = errors.New(`a filter or a mask is written for this view and not for its stream, which each of its readers may read too
hint: write the rule for the stream`)

// CheckThrough returns an error if p must not read a stream through the view of that
// name. Only the stream's filters and masks are applied there, so there must be no others.
func (e *Engine) CheckThrough(p *record.Principal, name, stream string) error {
	r := e.revision()
	found, err := recallAbout(e, r, singledOut.of(r), p, record.Read, record.Stream.Named(name), stream, func(_ *Engine, run *query.Run, _ ast.Object) (bool, error) {
		inputFor := func(name string) (ast.Object, error) { return query.Input(p, record.Read, record.Stream.Named(name)) }
		return view.SingledOut(run, inputFor, name, stream)
	})
	switch {
	case err != nil:
		return fmt.Errorf("cannot work out the rows and masks of %q: %w", name, err)
	case found:
		return errRulesForAView
	}
	return nil
}

// setting takes a stream that the catalog lacks for JSON under keys that are text.
func (e *Engine) setting(state *catalog.State, stream string) view.Setting {
	return view.Setting{Stream: cmp.Or(state.Streams[stream], &catalog.Stream{}), Schemas: e.cfg.Schemas, Secret: e.cfg.Secret, Labels: e, Now: e.cfg.Now}
}

// Filters reports whether v may hide whole records. It is false if v only masks.
func (v *View) Filters() bool { return v != nil && (*view.View)(v).Filters() }

// MergesKeys reports whether v's masks may make two record keys alike, as all but a hash do. Unless
// field is empty, it asks the same of that field of the values, or with "*" of any.
func (v *View) MergesKeys(field string) bool { return v != nil && (*view.View)(v).MergesKeys(field) }

// Fields names the members of a value on which it depends what v shows of the others, unless it may depend on all.
func (v *View) Fields() (names []string, all bool) {
	if v == nil {
		return nil, false
	}
	return (*view.View)(v).Fields()
}

// Masks reports whether v may change or remove a member of a value.
func (v *View) Masks(field string) bool { return v != nil && (*view.View)(v).Masks(field) }

// Show decides whether the reader sees row, and edits it into what they see: its key,
// value and headers masked, or a tombstone in place of a hidden change. What it puts
// there is valid until s or the row's memory is used again.
//
// After an error the row must not be shown. If the error is payload.ErrUnavailable, as
// it also is when the rules run out of time, the read must stop here and may be tried
// again. Any other means that the record is to be withheld.
// The error quotes nothing from it. Where the rules compile, Show does not call OPA.
func (v *View) Show(s *Scratch, row *record.Row) (visible bool, err error) {
	if v == nil {
		return true, nil
	}
	return (*view.View)(v).Show((*view.Scratch)(s), row)
}
