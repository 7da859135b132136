package keyring

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// A frame is an entry that has the right shape, and is not verified yet.
type frame struct {
	offset          int64
	body, signature []byte
}

// Refresh returns after a read to the end of the log that began after the call.
// An earlier read could have missed a header that the caller has seen used.
func (r *Ring) Refresh(ctx context.Context) error {
	for wanted := r.readsBegun.Load() + 1; r.readsDone.Load() < wanted; {
		if err := r.reading.share(ctx, func() error { return r.read(ctx) }); err != nil {
			return fmt.Errorf("cannot read the key headers: %w", err)
		}
	}
	return nil
}

func frameOf(e record.Entry) frame {
	if body, signature, ok := header.Split(e.Value); ok {
		return frame{e.Offset, body, signature}
	}
	return frame{offset: e.Offset}
}

// errPause ends a pass over the log early.
var errPause = errors.New("paused")

// read judges each entry as it comes. One by an unknown signer may be vouched for only by
// a later one, so from there on it takes two passes, of which the first is for signers.
func (r *Ring) read(ctx context.Context) error {
	number := r.readsBegun.Add(1)
	err := r.acceptUntil(ctx, func(f frame) bool { return f.body != nil && !r.Trusted.Knows(f.signature) })
	if errors.Is(err, errPause) {
		var end int64
		if end, err = r.findSigners(ctx); err == nil {
			err = r.acceptUntil(ctx, func(f frame) bool { return f.offset >= end })
		}
	}
	if err != nil && !errors.Is(err, errPause) {
		return err
	}
	r.readsDone.Store(number)
	return nil
}

func (r *Ring) acceptUntil(ctx context.Context, pause func(frame) bool) error {
	next, err := r.config.Log.Read(ctx, r.next.Load(), func(e record.Entry) error {
		f := frameOf(e)
		if pause(f) {
			return errPause
		}
		if err := r.accept(f); err != nil {
			return fmt.Errorf("the one at offset %d: %w", f.offset, err)
		}
		r.next.Store(f.offset + 1)
		return nil
	})
	if err == nil {
		r.next.Store(next)
	}
	return err
}

func (r *Ring) accept(f frame) error {
	if f.body == nil {
		r.reportForged(f, "it is not a key header")
		return nil
	}
	if err := r.Trusted.Verify(header.Domain, f.body, f.signature); err != nil {
		r.foreign++
		r.reportForged(f, err.Error())
		return nil
	}
	entry, err := header.Decode(f.body)
	if err != nil {
		return err // it may say that a key is destroyed, so it cannot be passed over
	}
	if err := r.trustListed(entry); err != nil {
		return err
	}
	sum := digestOf(f.body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link(sum) {
		r.hasSigned[signing.ID(f.signature)] = true
		r.apply(entry, signing.ID(f.signature))
	}
	return nil
}

func digestOf(body []byte) digest {
	sum := sha256.Sum256(body)
	return digest(sum[:])
}

func (r *Ring) reportForged(f frame, why string) {
	r.config.Events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("ignored offset %d of the key log: %s", f.offset, why)})
}

// write returns once the entry is durable, and this replica has read up to it.
func (r *Ring) write(ctx context.Context, e header.Entry) error {
	signer, err := r.signer(ctx)
	if err != nil {
		return err
	}
	return r.writeAs(ctx, signer, e)
}

func (r *Ring) writeAs(ctx context.Context, signer *signing.Signer, e header.Entry) error {
	body, err := e.Body()
	if err != nil {
		return fmt.Errorf("a label, or the key provider's answer, is too long: %w", err)
	}
	signature, err := signer.Sign(ctx, header.Domain, body)
	if err != nil {
		return signingFault{err}
	}
	entry, err := header.Join(body, signature)
	if err != nil {
		return err
	}
	if _, err := r.config.Log.Append(ctx, nil, entry); err != nil {
		return err
	}
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.seen[digestOf(body)] {
		return errors.New("the key log accepted an entry, but does not show it")
	}
	return nil
}

type signingFault struct{ error }

func (f signingFault) Unwrap() error { return f.error }

// act begins an entry. Brokers learn no user's name from it.
func (r *Ring) act(user string) header.Act {
	a := header.Act{Nonce: record.NewID(), Time: r.now()}
	if user != "" {
		a.By = newAEAD(r.Secret("key users")).Seal(nil, nil, []byte(user), nil)
	}
	return a
}

func (r *Ring) userOf(a header.Act) string {
	user, _ := newAEAD(r.Secret("key users")).Open(nil, nil, a.By, nil) // nobody, if it does not open
	return string(user)
}
