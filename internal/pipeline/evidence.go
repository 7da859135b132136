package pipeline

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// evidence is a stored session header. Its scheme is empty unless a key of its source
// verifies it, even one that has since been revoked.
type evidence struct {
	session *run.Session
	header  []byte
	scheme  string
}

// A sessionRecord is every header that one source signed under one id. An honest source signs one.
type sessionRecord struct {
	source  string
	user    *catalog.User // as it was when they were verified, or nil
	headers []*evidence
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

// findEvidence reads the sessions log unless it may, and can, recall the answer.
func (p *Pipeline) findEvidence(ctx context.Context, source string, id record.ID, recall bool) ([]*evidence, error) {
	found := &sessionRecord{source: source, user: p.cfg.Catalog().Users[source]}
	if known := p.evidence.get(id); recall && known != nil && known.source == source && known.user == found.user {
		return known.headers, nil
	}
	for header, err := range p.sessionEntries(ctx, sessionsPurpose, id) {
		if err != nil {
			return nil, err
		}
		session, err := run.ParseSession(header)
		if err == nil && session.Source == source && session.ID == id && !slices.ContainsFunc(found.headers, func(e *evidence) bool { return bytes.Equal(e.header, header) }) {
			found.headers = append(found.headers, &evidence{session, header, schemeOf(session, found.user)})
		}
	}
	p.evidence.put(id, found)
	return found.headers, nil
}

func schemeOf(session *run.Session, source *catalog.User) string {
	if source == nil {
		return ""
	}
	for _, k := range source.Keys {
		if key := (run.PublicKey{Scheme: k.Scheme, DER: k.PublicKey}); session.Names(key) && session.Verify(key) == nil {
			return k.Scheme
		}
	}
	return ""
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
