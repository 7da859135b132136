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
// lagging, so at first readers wait. But any producer can make ids up, so once they have
// waited in vain they do not wait for the next. All is kept by stream, so that one's
// producer cannot cost another's readers a record.
type denials struct {
	mu      sync.Mutex
	answers map[denied]answer
	gaveUp  map[record.ID]time.Time // when each stream last gave up on a new id
}

type denied struct {
	stream record.ID
	id     uint32
}

type answer struct {
	err   error
	since time.Time // the first denial
	until time.Time
}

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
		maps.DeleteFunc(d.gaveUp, func(_ record.ID, at time.Time) bool { return now.Sub(at) > forgiveAfter })
	}
	if d.gaveUp == nil {
		d.gaveUp = map[record.ID]time.Time{}
	}
	a := answer{err: cause, since: now, until: now.Add(denialLasts)}
	earlier, repeated := d.answers[denied{stream, id}]
	if repeated {
		a.since = earlier.since
	}
	switch {
	case !errors.Is(cause, ErrUnknown), errors.Is(earlier.err, ErrUnknown):
	case now.Sub(a.since) < grace && now.Sub(d.gaveUp[stream]) > forgiveAfter:
		a.err, a.until = fmt.Errorf("%w: %s", payload.ErrUnavailable, cause.Error()), now.Add(backoff)
	default:
		d.gaveUp[stream] = now
	}
	d.answers[denied{stream, id}] = a
	return a.err
}
