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
	if c.Previewer != nil {
		if err := p.MayPreview(Caller{Principal: c.Previewer, Peer: c.Peer}, stream, through); err != nil {
			return nil, err
		}
	}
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

// MayPreview lets a caller see a stream as others do only if it may ask about their rights, and nothing in the stream is hidden from itself.
func (p *Pipeline) MayPreview(c Caller, stream, through *catalog.Stream) error {
	if !p.cfg.Policy.Allow(c.Principal, record.Audit, record.TheCluster).Allowed {
		p.report(record.Event{Kind: record.Denied, Right: record.Audit, Reason: needsAudit}, c, stream)
		return &Refusal{Denied, needsAudit}
	}
	view, err := p.mayRead(c, stream, through)
	if err == nil && view != nil {
		p.report(record.Event{Kind: record.Denied, Right: record.Read, Reason: needsWhole}, c, stream)
		return &Refusal{Denied, needsWhole}
	}
	return err
}

const (
	needsAudit = "seeing a stream as others do takes the audit right on the cluster"
	needsWhole = "this needs all of the stream, and policy hides rows or fields of it from you"
)
