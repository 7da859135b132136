package schema

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

// denials decides what becomes of an id that the registry says it lacks. It may only be
// lagging, so at first readers wait. But any producer can make ids up, so they do not wait
// long, nor for each id anew. All is kept by stream, so that one's producer cannot cost
// another's readers a record.
type denials struct {
	mu      sync.Mutex
	answers map[denied]answer
	streams map[record.ID]spell
}

type denied struct {
	stream record.ID
	id     uint32
}

type answer struct {
	err   error
	until time.Time
}

// A spell is the time over which a stream has had denials.
type spell struct{ first, last time.Time }

func (d *denials) recall(stream record.ID, id uint32) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.answers[denied{stream, id}]; time.Now().Before(a.until) {
		return a.err
	}
	return nil
}

// note returns the error that readers get.
func (d *denials) note(stream record.ID, id uint32, cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if d.answers == nil || len(d.answers) >= maxDenials {
		d.answers = map[denied]answer{}
		maps.DeleteFunc(d.streams, func(_ record.ID, s spell) bool { return now.Sub(s.last) > forgiveAfter })
	}
	if d.streams == nil {
		d.streams = map[record.ID]spell{}
	}
	a := answer{cause, now.Add(denialLasts)}
	if errors.Is(cause, ErrUnknown) {
		s := d.streams[stream]
		if now.Sub(s.last) > forgiveAfter {
			s.first = now
		}
		d.streams[stream] = spell{s.first, now}
		if now.Sub(s.first) < grace {
			a = answer{fmt.Errorf("%w: %s", payload.ErrUnavailable, cause.Error()), now.Add(backoff)}
		}
	}
	d.answers[denied{stream, id}] = a
	return a.err
}
