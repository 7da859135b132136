package pipeline

import (
	"context"
	"errors"
	"sync"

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
	offsets, err := p.storedSessions.find(ctx, p.cfg.Sessions, id)
	if err != nil {
		return nil, err
	}
	for _, offset := range offsets {
		header, err := p.sessionHeader(ctx, id, offset)
		if err != nil {
			return nil, err
		}
		session, err := run.ParseSession(header)
		if err != nil || session.Source != source || session.ID != id {
			continue
		}
		for _, k := range user.Keys {
			if key := (run.PublicKey{Scheme: k.Scheme, DER: k.PublicKey}); session.Names(key) && session.Verify(key) == nil {
				return &evidence{session, header, k.Scheme}, nil
			}
		}
	}
	return nil, nil
}

var errEnough = errors.New("one entry is enough")

// sessionHeader returns nil for an entry that was forged.
func (p *Pipeline) sessionHeader(ctx context.Context, id record.ID, offset int64) ([]byte, error) {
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
	header, _ := key.OpenEntry(append([]byte(sessionsPurpose), id[:]...), &envelope)
	return header, nil
}
