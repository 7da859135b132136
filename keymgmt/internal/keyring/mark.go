package keyring

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/record"
)

// ErrShort reports a key log that lacks entries which it is known to have had.
var ErrShort = errors.New("the topic of key headers has lost entries")

const (
	restoreHint = "\nhint: check that this is the right cluster and topic prefix; then restore the topic, or its keys with \"weir keys import\""

	anchorName = "keys"
	markFormat = "weir keys 1 era %d entries %d hash %x\n"
)

// A Mark stands for all of the key log up to some entry. The zero value is the empty log's.
type Mark struct {
	era     int64
	entries int
	hash    digest
}

// MarshalText implements encoding.TextMarshaler.
func (m Mark) MarshalText() ([]byte, error) { return m.text(), nil }

func (m Mark) text() []byte { return fmt.Appendf(nil, markFormat, m.era, m.entries, m.hash[:]) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mark) UnmarshalText(text []byte) error {
	var sum []byte
	_, _ = fmt.Sscanf(string(text), markFormat, &m.era, &m.entries, &sum) // the comparison below decides
	if copy(m.hash[:], sum); string(m.text()) != string(text) || m.entries < 0 {
		return errors.New("it is damaged, or from a later release")
	}
	return nil
}

// Mark implements keymgmt.Keyring.Mark.
func (r *Ring) Mark() Mark {
	r.mu.RLock()
	defer r.mu.RUnlock()
	m := Mark{era: r.restoration.Era, entries: len(r.chain)}
	if m.entries > 0 {
		m.hash = r.chain[m.entries-1]
	}
	return m
}

// DestroyedSince implements keymgmt.Keyring.DestroyedSince.
func (r *Ring) DestroyedSince(m Mark) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if m.era < r.restoration.Era { // it is excused, and so stands for nothing
		return r.lastDestroy > 0
	}
	return r.lastDestroy > m.entries
}

func (r *Ring) check(m Mark) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch {
	case m.era < r.restoration.Era || m.entries == 0:
		return nil
	case m.entries > len(r.chain):
		return fmt.Errorf("%w: it has %d, and once had %d", ErrShort, len(r.chain), m.entries)
	case r.chain[m.entries-1] != m.hash:
		return fmt.Errorf("%w: its first %d are not those that it once had", ErrShort, m.entries)
	}
	return nil
}

// Reach implements keymgmt.Keyring.Reach.
func (r *Ring) Reach(ctx context.Context, m Mark) error {
	if r.check(m) == nil {
		return nil
	}
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	if err := r.check(m); err != nil {
		return fmt.Errorf("%w%s", err, restoreHint)
	}
	return nil
}

func (r *Ring) readAnchors(ctx context.Context) ([]Mark, error) {
	marks := make([]Mark, len(r.config.Anchors))
	for i, a := range r.config.Anchors {
		var damage error
		err := a.UpdateAnchor(ctx, anchorName, func(text []byte) []byte {
			if len(text) > 0 {
				damage = marks[i].UnmarshalText(text)
			}
			return nil
		})
		if damage != nil {
			err = fmt.Errorf("%w\nhint: delete it to trust the keys as the brokers have them", damage)
		}
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("cannot read %s: %w", a.AnchorPlace(anchorName), err)
		}
	}
	return marks, nil
}

func (r *Ring) checkAnchors(marks []Mark) error {
	r.unreported = r.restoration.Era > 0
	for i, m := range marks {
		if err := r.check(m); err != nil {
			return fmt.Errorf("%w, as %s remembers%s. Each installation needs a keystore or KMS key of its own; to start a new one in this one's place, delete that",
				err, r.config.Anchors[i].AnchorPlace(anchorName), restoreHint)
		}
		r.unreported = r.unreported && m.era < r.restoration.Era
	}
	return nil
}

// reachAnchors fails if another replica has anchored an entry that is kept from this one.
func (r *Ring) reachAnchors(ctx context.Context) error {
	marks, err := r.readAnchors(ctx)
	if err != nil {
		return err
	}
	for i, m := range marks {
		if err := r.Reach(ctx, m); err != nil {
			return fmt.Errorf("cannot read as far as %s remembers: %w", r.config.Anchors[i].AnchorPlace(anchorName), err)
		}
	}
	return nil
}

// anchor notes how far the log has got, where the brokers cannot undo it. A mark that
// the log fails is evidence, and stays.
func (r *Ring) anchor(ctx context.Context) (err error) {
	if r.unreported {
		r.unreported = false
		r.mu.RLock()
		act := r.restoration.Act
		r.mu.RUnlock()
		r.report(r.userOf(act), record.Rotate, "restored the keys at %s", act.Time.Format(timeFormat))
	}
	if r.Mark() == r.anchored {
		return nil
	}
	if err := r.reachAnchors(ctx); err != nil {
		return err
	}
	m, overtaken := r.Mark(), false
	for _, a := range r.config.Anchors {
		failed := a.UpdateAnchor(ctx, anchorName, func(text []byte) []byte {
			var old Mark
			if len(text) > 0 && (old.UnmarshalText(text) != nil || r.check(old) != nil) {
				overtaken = true // it was written just now; the next round judges it
				return nil
			}
			if old.era > m.era || old.era == m.era && old.entries >= m.entries {
				return nil
			}
			return m.text()
		})
		if failed != nil && !errors.Is(failed, errors.ErrUnsupported) {
			err = fmt.Errorf("cannot write %s: %w", a.AnchorPlace(anchorName), failed)
		}
	}
	if err == nil && !overtaken {
		r.anchored = m
	}
	return err
}
