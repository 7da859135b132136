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
	Changed       EventKind = "changed" // the catalog, the keys or the policy
	Fault         EventKind = "fault"   // something that Weir depends on failed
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
}

// A Sink receives events. It is called from many goroutines and must not block.
type Sink func(Event)
