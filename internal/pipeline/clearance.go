package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var errAboveClearance = errors.New("its label is above the reader's clearance")

// clearedFor is "no read up" for a whole stream. Such a reader is told, and not shown an empty topic.
func (p *Pipeline) clearedFor(c Caller, stream *catalog.Stream) error {
	cleared, err := p.cfg.Policy.ReadsAt(c.Principal, stream.Name, stream.Label)
	switch {
	case err != nil:
		return p.deny(c, record.Read, stream, fmt.Sprintf("the policy for the label of %q cannot be evaluated", stream.Name))
	case !cleared:
		return p.deny(c, record.Read, stream, fmt.Sprintf("the label of %q is above the session's clearance", stream.Name))
	}
	return nil
}

// A standing is what one read makes of the records that were sealed under one label.
type standing struct {
	sealed  record.Label
	label   record.Label // raised to the stream's, which may be higher now
	name    []byte       // for the header; nil for the lowest label
	cleared bool
}

// key returns a record's key if its label is within the reader's clearance. The label
// is in the key's header, so a key that the reader may not use is not unwrapped for it.
func (r *releaser) key(ctx context.Context, id seal.KeyID) (*seal.Key, error) {
	if last := r.keys.last; last != nil && last.ID() == id {
		if s := r.standing; s != nil && s.cleared && s.sealed == last.Label() {
			return last, nil
		}
		return last, r.stand(last.Label())
	}
	if label, known := r.keys.keys.LabelOf(id); known {
		if err := r.stand(label); err != nil {
			return nil, err
		}
		return r.keys.find(ctx, id)
	}
	key, err := r.keys.find(ctx, id) // it reads the keys log, and so may learn the label
	if label, known := r.keys.keys.LabelOf(id); known {
		if err := r.stand(label); err != nil {
			return nil, err
		}
	}
	return key, err
}

// stand sets r.standing for a record that was sealed under a label.
func (r *releaser) stand(sealed record.Label) error {
	if r.standing == nil || r.standing.sealed != sealed {
		s, err := r.standingOf(sealed)
		if err != nil {
			return fmt.Errorf("cannot decide about a record's label: %w", err)
		}
		r.standing = s
	}
	if !r.standing.cleared {
		return errAboveClearance
	}
	return nil
}

var unlabelled = &standing{cleared: true}

func (r *releaser) standingOf(sealed record.Label) (_ *standing, err error) {
	if sealed == "" && r.Stream.Label == "" || r.keep != nil {
		return unlabelled, nil
	}
	if s := r.standings[sealed]; s != nil {
		return s, nil
	}
	s := &standing{sealed: sealed}
	if s.label, err = r.cfg.Policy.Join(sealed, r.Stream.Label); err != nil {
		return nil, err
	}
	if s.cleared, err = r.cfg.Policy.ReadsAt(r.Principal, r.Stream.Name, s.label); err != nil {
		return nil, err
	}
	if s.cleared && r.Previewer != nil {
		if s.cleared, err = r.cfg.Policy.ReadsAt(r.Previewer, r.Stream.Name, s.label); err != nil {
			return nil, err
		}
	}
	s.name = []byte(r.cfg.Policy.LabelName(s.label))
	if r.standings == nil {
		r.standings = map[record.Label]*standing{}
	}
	r.standings[sealed] = s
	return s, nil
}
