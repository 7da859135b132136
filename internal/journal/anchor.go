package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

const (
	anchorName = "catalog"
	// anchorTimeout bounds how long a key provider that is down delays a change.
	anchorTimeout = 5 * time.Second
)

func (j *Journal) readAnchors(ctx context.Context) (memories []memory, err error) {
	for _, a := range j.config.Anchors {
		m := memory{who: "the key provider", place: a.AnchorPlace(anchorName)}
		var damage error
		err := a.UpdateAnchor(ctx, anchorName, func(text []byte) []byte {
			if len(text) > 0 {
				m.head, damage = decodeHead(text)
			}
			return nil
		})
		if err = errors.Join(err, damage); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("cannot read the catalog's head from %s: %w", m.place, err)
		}
		memories = append(memories, m)
	}
	return memories, nil
}

// Anchor stores the head at the key provider, unless a later one is there.
func (j *Journal) Anchor(ctx context.Context) error {
	h := j.latest.Load().head()
	if j.anchored.Load() > h.revision {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, anchorTimeout)
	defer cancel()
	for _, a := range j.config.Anchors {
		err := a.UpdateAnchor(ctx, anchorName, func(text []byte) []byte {
			if old, err := decodeHead(text); err == nil && old.revision >= h.revision {
				return nil
			}
			return h.encode()
		})
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("cannot anchor the catalog's head in %s: %w", a.AnchorPlace(anchorName), err)
		}
	}
	j.anchored.Store(h.revision + 1)
	return nil
}

// keepAnchored makes up for a writer that failed to, and serves anchors that only this
// replica has. It runs apart from reading, which must not wait for the key provider.
func (j *Journal) keepAnchored(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		changed := j.Changed()
		if err := j.Anchor(ctx); err != nil && ctx.Err() == nil {
			failures++
			reportFault(j.config.Events, failures, err)
			pause(ctx, failures)
			continue
		}
		failures = 0
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// InUse reports whether a log holds anything in the shape of a catalog's entry.
func InUse(ctx context.Context, log record.Log) (bool, error) {
	found := errors.New("found")
	_, err := log.Read(ctx, 0, func(e record.Entry) error {
		if _, _, ok := splitEntry(e.Value); ok {
			return found
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}
