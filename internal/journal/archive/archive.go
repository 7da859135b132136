// Package archive keeps every policy bundle that was ever active, sealed, in a log
// that all replicas share. docs/formats-state.md specifies the bytes.
package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// ErrNone reports a time before the first bundle.
var ErrNone = errors.New("no bundle is archived from that time")

// An Activation says that a replica began to decide by a bundle.
type Activation struct {
	Time time.Time `json:"time"`
	Name string    `json:"name"`
	// Previous is the time of the activation before, so that the loss of one shows.
	Previous time.Time `json:"previous,omitzero"`
	SHA256   string    `json:"sha256"`
	Tarball  record.ID `json:"tarball"`
	Parts    uint32    `json:"parts"`
}

// An Archive finds the bundle that was active at a time. Its methods may be called concurrently.
type Archive struct {
	log    record.Log
	keys   *keymgmt.Keyring
	events record.Sink

	turn        chan struct{} // a lock that a context can give up on
	next        int64
	activations []Activation        // by time
	starts      map[record.ID]int64 // of each tarball's parts
}

// New reads nothing yet. Events hears of entries that are forged.
func New(log record.Log, keys *keymgmt.Keyring, events record.Sink) *Archive {
	return &Archive{log: log, keys: keys, events: events, turn: make(chan struct{}, 1), starts: map[record.ID]int64{}}
}

// Record notes that a bundle is active from now, and returns once that is durable.
// It writes nothing if that bundle is the latest already.
func (a *Archive) Record(ctx context.Context, now time.Time, name string, tarball []byte) error {
	if err := a.record(ctx, Activation{Time: now.UTC(), Name: name, SHA256: digest(tarball), Tarball: record.NewID()}, tarball); err != nil {
		return fmt.Errorf("cannot archive the bundle: %w", err)
	}
	return nil
}

func (a *Archive) record(ctx context.Context, next Activation, tarball []byte) error {
	history, err := a.History(ctx)
	if err != nil {
		return err
	}
	if len(history) > 0 {
		latest := history[len(history)-1]
		if latest.SHA256 == next.SHA256 {
			return nil
		}
		if next.Previous = latest.Time; !next.Time.After(latest.Time) { // another replica's clock is ahead
			next.Time = latest.Time.Add(time.Nanosecond)
		}
	}
	for part := range slices.Chunk(tarball, partSize) {
		if err := a.append(ctx, header{kindPart, next.Tarball, next.Parts}, part); err != nil {
			return err
		}
		next.Parts++
	}
	return a.appendActivation(ctx, next)
}

// History lists the activations, oldest first.
func (a *Archive) History(ctx context.Context) (history []Activation, err error) {
	err = a.inTurn(ctx, func() error {
		err := a.catchUp(ctx)
		history = slices.Clone(a.activations)
		return err
	})
	return history, err
}

// At returns the bundle that was activated last, on any replica, at or before t.
func (a *Archive) At(ctx context.Context, t time.Time) (tarball []byte, name string, err error) {
	history, err := a.History(ctx)
	if err != nil {
		return nil, "", err
	}
	var found Activation
	for _, next := range history {
		if !next.Time.After(t) {
			found = next
		} else if !next.Previous.After(t) && next.Previous.After(found.Time) {
			return nil, "", fmt.Errorf("the bundle activated at %s is missing from the archive", next.Previous.Format(time.RFC3339))
		}
	}
	switch {
	case len(history) == 0:
		return nil, "", ErrNone
	case found.Time.IsZero():
		return nil, "", fmt.Errorf("%w: the first is from %s", ErrNone, history[0].Time.Format(time.RFC3339Nano))
	}
	if tarball, err = a.assemble(ctx, found); err != nil {
		return nil, "", fmt.Errorf("cannot read bundle %s from the archive: %w", found.Name, err)
	}
	return tarball, found.Name, nil
}

func (a *Archive) inTurn(ctx context.Context, do func() error) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// catchUp opens the new activations, and only notes where the parts are.
func (a *Archive) catchUp(ctx context.Context) error {
	_, err := a.log.Read(ctx, a.next, func(e record.Entry) error {
		switch err := a.take(ctx, e); {
		case errors.Is(err, errForged):
			a.events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("ignored offset %d of the bundle archive: %v", e.Offset, err)})
		case err != nil:
			return err
		}
		a.next = e.Offset + 1
		return nil
	})
	return err
}

func (a *Archive) take(ctx context.Context, e record.Entry) error {
	stored, ok := parseEntry(e.Value)
	if !ok {
		return errForged
	}
	if stored.version == version && stored.kind == kindPart {
		if _, known := a.starts[stored.tarball]; !known {
			a.starts[stored.tarball] = e.Offset
		}
		return nil
	}
	activation, err := a.openActivation(ctx, stored)
	if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(a.activations, activation.Time, func(a Activation, t time.Time) int { return a.Time.Compare(t) })
	if at == len(a.activations) || a.activations[at].Tarball != activation.Tarball { // the broker may repeat one
		a.activations = slices.Insert(a.activations, at, activation)
	}
	return nil
}

var errComplete = errors.New("all parts are read")

func (a *Archive) assemble(ctx context.Context, of Activation) (tarball []byte, err error) {
	var start int64
	if err := a.inTurn(ctx, func() error { start = a.starts[of.Tarball]; return nil }); err != nil {
		return nil, err
	}
	wanted := header{kindPart, of.Tarball, 0}
	_, err = a.log.Read(ctx, start, func(e record.Entry) error {
		stored, ok := parseEntry(e.Value)
		if !ok || stored.header != wanted {
			return nil
		}
		part, err := a.open(ctx, stored)
		if errors.Is(err, errForged) {
			return nil
		} else if err != nil {
			return err
		}
		tarball = append(tarball, part...)
		if wanted.index++; wanted.index == of.Parts {
			return errComplete
		}
		return nil
	})
	if err != nil && !errors.Is(err, errComplete) {
		return nil, err
	}
	if digest(tarball) != of.SHA256 {
		return nil, errors.New("a part of it is missing or was altered")
	}
	return tarball, nil
}

func digest(tarball []byte) string {
	sum := sha256.Sum256(tarball)
	return hex.EncodeToString(sum[:])
}
