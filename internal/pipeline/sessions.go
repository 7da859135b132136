package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	sessionsPurpose = "sessions"
	maxSessions     = 1 << 14 // verified headers kept in memory; others are verified again
)

// A session is a session header whose signature has been verified.
type session struct {
	*run.Session
	header []byte

	mu   sync.Mutex
	kept bool // it is in the sessions log
}

// sessions are why a source's long-term key costs one verification per session.
type sessions struct {
	mu       sync.RWMutex
	byHeader map[string]*session
}

func (c *sessions) find(header []byte) (*session, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s, ok := c.byHeader[string(header)]
	return s, ok
}

func (c *sessions) add(s *session) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.byHeader[string(s.header)]; first != nil {
		return first
	}
	if c.byHeader == nil || len(c.byHeader) >= maxSessions {
		c.byHeader = map[string]*session{}
	}
	c.byHeader[string(s.header)] = s
	return s
}

// keep makes a session's header durable before the first record that it vouches for.
func (a *admitter) keep(ctx context.Context, s *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept || !a.Stream.Protected() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key, err := a.cfg.Keys.PurposeKey(ctx, sessionsPurpose)
	if err == nil {
		_, err = a.cfg.Sessions.Append(ctx, s.ID[:], key.SealEntry(append([]byte(sessionsPurpose), s.ID[:]...), s.header))
	}
	if err != nil {
		return fmt.Errorf("cannot store a session header: %w", err)
	}
	s.kept = true
	return nil
}

// session returns the verified session that a header describes. Whether its source
// may still use it, and through this login, is checked every time.
func (a *admitter) session(header []byte) (*session, error) {
	s, verified := a.sessions.find(header)
	if !verified {
		parsed, err := run.ParseSession(header)
		if err != nil {
			return nil, &Refusal{Invalid, err.Error()}
		}
		s = &session{Session: parsed, header: slices.Clone(header)}
	}
	source := a.cfg.Catalog().Users[s.Source]
	if s.Source != a.Principal.Name && (source == nil || !slices.Contains(source.Relays, a.Principal.Name)) {
		return nil, refuse(Invalid, "it is signed as %.64q, and only that source, or a relay that it named, may submit it", s.Source)
	}
	key, err := usableKey(source, s.Session, a.cfg.Now())
	if err != nil {
		return nil, err
	}
	if verified {
		return s, nil
	}
	if err := s.Verify(key); err != nil {
		return nil, &Refusal{Invalid, err.Error()}
	}
	return a.sessions.add(s), nil
}

// usableKey finds the key that a session names. It goes by the gateway's clock, since
// whoever holds a key that has ended can write any time into a session.
func usableKey(source *catalog.User, s *run.Session, now time.Time) (run.PublicKey, error) {
	var keys []catalog.SourceKey
	if source != nil {
		keys = source.Keys
	}
	for i := len(keys) - 1; i >= 0; i-- { // the newest is the likeliest
		k := &keys[i]
		key := run.PublicKey{Scheme: k.Scheme, DER: k.PublicKey}
		switch {
		case !s.Names(key):
		case k.UsableAt(now):
			return key, nil
		default:
			return run.PublicKey{}, refuse(Invalid, "it is signed with the key %.16s of %q, %s", k.ID(), s.Source, whyEnded(k))
		}
	}
	return run.PublicKey{}, refuse(Invalid, "it is signed with a key that is not enrolled for %q\n"+
		`hint: an admin enrols one with "weir user enrol"`, s.Source)
}

func whyEnded(k *catalog.SourceKey) string {
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch {
	case !k.Revoked.IsZero():
		return "which was revoked at " + at(k.Revoked) + "\n" + `hint: make a new key, and have it enrolled with "weir user enrol"`
	case k.Certificate != nil && k.Certificate.NotAfter.Equal(k.Expires):
		return "whose certificate expired at " + at(k.Expires) + "\n" + `hint: renew the certificate, and have it enrolled with "weir user enrol"`
	}
	return "which was rotated out at " + at(k.Expires) + "\nhint: sign with the key that replaced it"
}
