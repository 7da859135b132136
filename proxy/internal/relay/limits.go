package relay

import (
	"cmp"
	"time"
)

// Limits bound what clients can make a Server hold. A zero field takes its default.
type Limits struct {
	Buffers     int           // bytes of requests and responses, over all connections
	Request     int           // bytes of one produce request
	Connections int           // open at once
	Idle        time.Duration // between two requests
	Stall       time.Duration // for each chunk of a frame, in either direction
	Drain       time.Duration // for connections to finish when the server closes
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Buffers:     cmp.Or(l.Buffers, 256<<20),
		Request:     cmp.Or(l.Request, 32<<20),
		Connections: cmp.Or(l.Connections, 20_000),
		Idle:        cmp.Or(l.Idle, 10*time.Minute),
		Stall:       cmp.Or(l.Stall, 10*time.Second),
		Drain:       cmp.Or(l.Drain, 10*time.Second),
	}
}

const (
	maxLoginFrame   = 64 << 10 // before a login
	maxOtherRequest = 4 << 20  // any request but Produce
	maxReadAhead    = 8 << 20  // see Conn.watching
	strangersBudget = 32 << 20 // for all who have not logged in
	maxResponse     = 128 << 20
	maxBrokers      = 4096
	maxInFlight     = 64 // produce requests per connection
	chunk           = 256 << 10
	linkBuffer      = 512 // so that a write's answer comes in one read with its length

	// A frame of up to smallHold bytes does not wait for other users, so that heartbeats
	// get through when bulk data is held back.
	smallHold = 16 << 10

	loginTimeout  = 20 * time.Second
	lingerTimeout = 500 * time.Millisecond // for a producer to take its last answers
	redialEvery   = 100 * time.Millisecond // within Config.Patience
	dialTimeout   = 10 * time.Second
	answerTimeout = 2 * time.Minute  // on top of the time that the request itself allows
	syncTimeout   = 10 * time.Minute // SyncGroup waits for the group's leader, and does not say how long
	refreshEvery  = 30 * time.Second // the brokers, and the versions that each speaks
	probeAfter    = 30 * time.Second // a link idle this long may have been closed by its broker
)
