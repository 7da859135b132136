package pipeline

import (
	"weak"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

// A Sight stands for all that decides which records a read hides, so what one read
// found hidden is hidden for every read with an equal Sight. Its pointers are only
// compared, and keep no old revision alive.
type Sight struct {
	stream, through weak.Pointer[catalog.Stream]
	view            weak.Pointer[policies.View]

	// What a clearance depends on.
	reader, bundle string
	revision       uint64
	minute         int64
}

// Sight authorizes a read of a stream, directly or through a view of it.
func (p *Pipeline) Sight(c Caller, stream, through *catalog.Stream) (Sight, error) {
	view, err := p.mayRead(c, stream, through)
	if err != nil {
		return Sight{}, err
	}
	return Sight{
		stream: weak.Make(stream), through: weak.Make(through), view: weak.Make(view),
		reader: c.Principal.Key(), bundle: p.cfg.Policy.Bundle(), revision: p.cfg.Catalog().Revision, minute: p.cfg.Now().Unix() / 60,
	}, nil
}

func (p *Pipeline) mayRead(c Caller, stream, through *catalog.Stream) (*policies.View, error) {
	if through != nil {
		if err := p.authorizeThrough(c, through, stream); err != nil {
			return nil, err
		}
	}
	view, err := p.view(c, stream)
	if err == nil && stream.EndToEnd && (view != nil || through != nil) {
		return nil, p.deny(c, record.Read, stream, opaque)
	}
	return view, err
}
