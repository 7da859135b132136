package record

// An EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	LoggedIn      EventKind = "login"
	LoginFailed   EventKind = "login failed"
	Denied        EventKind = "denied"
	WouldDeny     EventKind = "would deny" // the stream is only observed
	Refused       EventKind = "refused"    // a write that is malformed, unsigned, forged or replayed
	InvalidRecord EventKind = "invalid record"
	Withheld      EventKind = "withheld" // a payload that a filter or mask cannot decode
	ForgedEntry   EventKind = "forged entry"
	Changed       EventKind = "changed"      // the catalog, the keys or the policy
	Declassified  EventKind = "declassified" // records were written below the session's clearance
	WasRead       EventKind = "read"
	WasWritten    EventKind = "written"
	Fault         EventKind = "fault"     // something that Weir depends on failed
	Inspected     EventKind = "inspected" // the audit log was searched, exported or verified
	Emergency     EventKind = "emergency" // the holder of the keys made or used a login that passes policy by
)

// An Event is a decision or incident worth recording. It never holds a key, a
// password or any part of a payload.
type Event struct {
	Kind   EventKind
	User   string
	Right  Right
	Object Object
	Reason string
	Peer   string // the client's address, where there is one
	Count  int    // how many records it concerns, where it concerns any
	Range  Range  // which, for a read or a write

	// Token and Subject are set when User acts through a token that it issued.
	Token, Subject string
	// Revision is set when a replica reports that it has applied that revision of the
	// catalog. Every replica does, so these events are not audited: the one that made
	// the change audits it.
	Revision uint64
}

// By returns e as something that p did.
func (e Event) By(p *Principal) Event {
	e.User, e.Token, e.Subject = p.Name, p.Token, p.Subject
	return e
}

// A Range is some consecutive offsets of one partition. To is exclusive.
type Range struct {
	Partition int32
	From, To  int64
}

// A Sink receives events. It is called from many goroutines and must not block.
type Sink func(Event)
