package schema

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

// An entry is a pinned schema that this replica has used.
type entry struct {
	format      catalog.Format
	schema      *payload.Schema
	fingerprint fingerprint
	changed     atomic.Bool // the registry's last answer was another schema
}

var errNoRegistry = fmt.Errorf("%w: this gateway has no Schema Registry\nhint: set schemas.url in its config", payload.ErrUnavailable)

// find returns the schema that a record names. Only the first use of an id waits.
func (r *Resolver) find(stream record.ID, format catalog.Format, id uint32) (*payload.Schema, error) {
	if id == 0 || id > math.MaxInt32 {
		return nil, payload.ErrNotFramed
	}
	if !r.HasRegistry() {
		return nil, errNoRegistry
	}
	found, known := r.known.Load(id)
	if !known {
		if err := r.denials.recall(stream, id); err != nil {
			return nil, err
		}
		var err error
		found, err, _ = r.flights.Do(strconv.Itoa(int(id)), func() (any, error) { return r.learn(id) })
		if errors.Is(err, ErrUnknown) || errors.Is(err, ErrUnusable) {
			return nil, r.denials.note(stream, id, about(id, err))
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", payload.ErrUnavailable, about(id, err))
		}
	}
	switch e := found.(*entry); {
	case e.changed.Load():
		return nil, fmt.Errorf("%w: %w", payload.ErrUnavailable, about(id, ErrChanged))
	case e.format != format:
		return nil, about(id, fmt.Errorf("%w: it is %s, and the stream holds %s", ErrUnusable, e.format, format))
	default:
		return e.schema, nil
	}
}

// about names an id only if it is a likely one. Otherwise it may be four bytes of a payload.
func about(id uint32, err error) error {
	if id >= 1<<20 {
		return err
	}
	return fmt.Errorf("schema %d: %w", id, err)
}

// learn asks the registry, and lets the first pin of the id decide. No schema is used before it is pinned.
func (r *Resolver) learn(id uint32) (*entry, error) {
	if e, known := r.known.Load(id); known {
		return e.(*entry), nil
	}
	served, servedErr := r.lookUp(context.Background(), id)
	ctx, cancel := context.WithTimeout(context.Background(), r.client.Timeout)
	defer cancel()
	pinned, err := r.pins.get(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case pinned == nil && servedErr != nil:
		return nil, servedErr
	case pinned == nil:
		if _, err := served.compile(); err != nil {
			return nil, err
		}
		if pinned, err = r.pins.put(ctx, id, served); err != nil {
			return nil, err
		}
	}
	e := &entry{format: pinned.Format, fingerprint: pinned.fingerprint()}
	if e.schema, err = pinned.compile(); err != nil {
		return nil, err
	}
	r.compare(id, e, served, servedErr)
	r.known.Store(id, e)
	return e, nil
}

func (r *Resolver) lookUp(ctx context.Context, id uint32) (*source, error) {
	ctx, cancel := context.WithTimeout(ctx, r.client.Timeout)
	defer cancel()
	if r.lookups.Wait(ctx) != nil {
		return nil, errors.New("too many schemas are being looked up at once")
	}
	return r.client.byID(ctx, id)
}

// compare holds the registry to a pin. While the registry gives no schema, the last verdict stands.
func (r *Resolver) compare(id uint32, e *entry, served *source, err error) {
	if err != nil && !errors.Is(err, ErrUnusable) {
		return
	}
	changed := err != nil || served.fingerprint() != e.fingerprint
	if was := e.changed.Swap(changed); changed && !was {
		r.events(record.Event{Kind: record.Fault, Reason: fmt.Sprintf("schema %d: %v\n"+
			"hint: restore the registry; if it was replaced on purpose, raise schemas.generation", id, ErrChanged)})
	}
}

// Watch asks the registry again for the schemas in use, until ctx ends. Consumers ask it
// too, so a schema that has changed there is no longer the one by which they read.
func (r *Resolver) Watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
		}
		r.known.Range(func(id, e any) bool {
			served, err := r.lookUp(ctx, id.(uint32))
			r.compare(id.(uint32), e.(*entry), served, err)
			return ctx.Err() == nil
		})
	}
}
