package login

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// The ways by which a session is in use.
const (
	ViaKafka   = "kafka"
	ViaConsole = "console"
)

// A Presence is a session that is open on this replica.
type Presence struct {
	*Session
	ID                record.ID
	Via, Client, Peer string
	Since             time.Time
	// End has whoever holds the session close it.
	End func()
}

// Enter lists a session until Leave is called with the id that it returns. The client's name is its own word.
func (s *Service) Enter(session *Session, via, client string, end func()) record.ID {
	p := &Presence{Session: session, ID: record.NewID(), Via: via, Client: clip(client), Peer: session.peer.String(), Since: s.config.Now(), End: end}
	s.roster.Store(p.ID, p)
	return p.ID
}

// Leave undoes Enter.
func (s *Service) Leave(id record.ID) { s.roster.Delete(id) }

// Present lists the open sessions whose logins still stand, by user and then by age.
func (s *Service) Present() (present []*Presence) {
	for _, entry := range s.roster.Range {
		if p := entry.(*Presence); p.Valid() == nil {
			present = append(present, p)
		}
	}
	slices.SortFunc(present, func(a, b *Presence) int {
		return cmp.Or(cmp.Compare(a.Principal.Name, b.Principal.Name), a.Since.Compare(b.Since))
	})
	return present
}
