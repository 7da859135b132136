package pipeline

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// evidence is a stored session header that a key of its source verifies, even one that has since been revoked.
type evidence struct {
	session *run.Session
	header  []byte
	scheme  string
	source  *catalog.User // as it was when one of its keys verified
}

// sessionIndex says where in the sessions log each id is. It is built when first needed.
type sessionIndex struct {
	mu      sync.Mutex
	offsets map[record.ID][]int64
	next    int64
}

func (x *sessionIndex) find(ctx context.Context, log record.Log, id record.ID) (offsets []int64, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.offsets == nil {
		x.offsets = map[record.ID][]int64{}
	}
	_, err = log.Read(ctx, x.next, func(e record.Entry) error {
		if x.next = e.Offset + 1; len(e.Key) == len(id) {
			x.offsets[record.ID(e.Key)] = append(x.offsets[record.ID(e.Key)], e.Offset)
		}
		return nil
	})
	return x.offsets[id], err
}

// findEvidence returns nil if the header is gone, or the key that signed it.
func (p *Pipeline) findEvidence(ctx context.Context, source string, id record.ID) (*evidence, error) {
	user := p.cfg.Catalog().Users[source]
	if user == nil {
		return nil, nil
	}
	if e := p.evidence.get(id); e != nil && e.source == user {
		return e, nil
	}
	for header, err := range p.sessionEntries(ctx, sessionsPurpose, id) {
		if err != nil {
			return nil, err
		}
		session, err := run.ParseSession(header)
		if err != nil || session.Source != source || session.ID != id {
			continue
		}
		for _, k := range user.Keys {
			if key := (run.PublicKey{Scheme: k.Scheme, DER: k.PublicKey}); session.Names(key) && session.Verify(key) == nil {
				e := &evidence{session, header, k.Scheme, user}
				p.evidence.put(id, e)
				return e, nil
			}
		}
	}
	return nil, nil
}

// sessionEntries yields, oldest first, what Weir sealed into the sessions log under an id and for one use.
func (p *Pipeline) sessionEntries(ctx context.Context, use string, id record.ID) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		offsets, err := p.storedSessions.find(ctx, p.cfg.Sessions, id)
		for ; len(offsets) > 0 && err == nil; offsets = offsets[1:] {
			var entry []byte
			if entry, err = p.sessionEntry(ctx, append([]byte(use), id[:]...), offsets[0]); entry != nil && !yield(entry, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

var errEnough = errors.New("one entry is enough")

// sessionEntry returns nil for an entry that was forged, or sealed in another context.
func (p *Pipeline) sessionEntry(ctx context.Context, context []byte, offset int64) ([]byte, error) {
	var sealed []byte
	_, err := p.cfg.Sessions.Read(ctx, offset, func(e record.Entry) error {
		sealed = e.Value
		return errEnough
	})
	var envelope seal.Envelope
	if !errors.Is(err, errEnough) {
		return nil, err
	} else if !envelope.Parse(sealed) {
		return nil, nil
	}
	key, err := p.cfg.Keys.LookupPurpose(ctx, sessionsPurpose, envelope.Key)
	if errors.Is(err, keymgmt.ErrUnknownKey) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry, _ := key.OpenEntry(context, &envelope)
	return entry, nil
}

// recalled keeps some of what was read from the sessions log.
type recalled[V any] struct {
	mu   sync.Mutex
	byID map[record.ID]*V
}

const maxRecalled = 1 << 11

func (r *recalled[V]) get(id record.ID) *V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

func (r *recalled[V]) put(id record.ID, value *V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil || len(r.byID) >= maxRecalled {
		r.byID = map[record.ID]*V{}
	}
	r.byID[id] = value
}
