package keyring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// loadSigners trusts what the providers hold now.
func (r *Ring) loadSigners(ctx context.Context) error {
	var (
		signers []*signing.Signer
		former  int
	)
	for _, p := range []provider.Provider{r.config.Former, r.config.Provider} {
		if p == nil {
			continue
		}
		keys, err := p.SigningKeys(ctx)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return errors.New("the key provider has no signing key")
		}
		former = len(signers)
		for _, key := range keys {
			s, err := signing.Load(ctx, key)
			if err == nil {
				err = r.Trusted.Trust(s.Public)
			}
			if err != nil {
				return err
			}
			signers = append(signers, s)
		}
	}
	r.Checked.Store(time.Now().Unix())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signers, r.formerSigners = signers, former
	return nil
}

// findSigners trusts every key that a trusted key vouches for in the unread part of the log,
// and returns where that ends. Before any entry is taken for a stranger's, the provider is
// asked whether it has a new key.
func (r *Ring) findSigners(ctx context.Context) (end int64, err error) {
	var vouchers []frame
	strangers := map[signing.ID]bool{}
	end, err = r.config.Log.Read(ctx, r.next.Load(), func(e record.Entry) error {
		f := frameOf(e)
		if len(f.signature) > len(signing.ID{}) && !r.Trusted.Knows(f.signature) {
			strangers[signing.ID(f.signature)] = true
		}
		if header.IsSigners(f.body) {
			vouchers = append(vouchers, frame{f.offset, bytes.Clone(f.body), bytes.Clone(f.signature)}) // without the rest of its batch
		}
		return nil
	})
	if err == nil {
		err = r.followVouchers(vouchers)
	}
	for _, p := range r.Trusted.Keys() {
		delete(strangers, p.ID())
	}
	if err != nil || len(strangers) == 0 {
		return end, err
	}
	if err := r.loadSigners(ctx); err != nil {
		return end, fmt.Errorf("cannot ask the key provider about an unknown signer: %w", err)
	}
	return end, r.followVouchers(vouchers)
}

// followVouchers goes round until it learns no more, since they may be in any order.
func (r *Ring) followVouchers(vouchers []frame) error {
	for {
		var unknown []frame
		for _, f := range vouchers {
			if !r.Trusted.Knows(f.signature) {
				unknown = append(unknown, f)
			} else if r.Trusted.Verify(header.Domain, f.body, f.signature) == nil {
				e, err := header.Decode(f.body)
				if err == nil {
					err = r.trustListed(e)
				}
				if err != nil {
					return err
				}
			}
		}
		if len(unknown) == len(vouchers) {
			return nil
		}
		vouchers = unknown
	}
}

// trustListed trusts the keys that a verified entry vouches for, if any.
func (r *Ring) trustListed(e header.Entry) error {
	if signers, ok := e.(*header.Signers); ok {
		for _, p := range signers.Keys {
			if err := r.Trusted.Trust(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// Sign implements keymgmt.Keyring.Sign.
func (r *Ring) Sign(ctx context.Context, domain string, message []byte) ([]byte, error) {
	s, err := r.signer(ctx)
	if err != nil {
		return nil, err
	}
	return s.Sign(ctx, domain, message)
}

// signer returns the newest key, once the log ties it to the others.
func (r *Ring) signer(ctx context.Context) (*signing.Signer, error) {
	for {
		s, recorded := r.newestSigner()
		if recorded {
			return s, nil
		}
		if err := r.recording.share(ctx, func() error { return r.recordSigner(ctx) }); err != nil {
			return nil, fmt.Errorf("cannot record the gateway's public key: %w", err)
		}
	}
}

func (r *Ring) newestSigner() (s *signing.Signer, recorded bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s = r.signers[len(r.signers)-1]
	// A keystore's first key needs no entry, which releases before this one could not read.
	return s, r.hasVouched[s.ID()] || s.Scheme == signing.RSAPSS && len(r.Trusted.Keys()) == 1
}

// recordSigner has the old key vouch for the new, for replicas that have only the old,
// and then the new for all before it, for replicas that will have only the new.
func (r *Ring) recordSigner(ctx context.Context) error {
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	s, recorded := r.newestSigner()
	if recorded {
		return nil
	}
	r.mu.RLock()
	at := 0
	for i, old := range r.signers {
		if r.hasSigned[old.ID()] && old != s {
			at = i
		}
	}
	old, sameProvider := r.signers[at], at >= r.formerSigners
	r.mu.RUnlock()
	if old.ID() != s.ID() {
		err := r.writeAs(ctx, old, &header.Signers{Act: r.act(""), Keys: []signing.Public{s.Public}})
		// A KMS may refuse to sign with an old version; all who use it can ask it for the new.
		if _, refused := errors.AsType[signingFault](err); err != nil && (!refused || !sameProvider) {
			return err
		}
	}
	return r.writeAs(ctx, s, &header.Signers{Act: r.act(""), Keys: r.Trusted.Keys()})
}

// RotateSigning implements keymgmt.Keyring.RotateSigning.
func (r *Ring) RotateSigning(ctx context.Context, user string) (id string, err error) {
	err = r.alone(ctx, func() error {
		if err := r.makeSigner(ctx); err != nil {
			return err
		}
		s, err := r.signer(ctx)
		if err != nil {
			return err
		}
		id = s.ID().String()
		return r.writeAs(ctx, s, &header.Signers{Act: r.act(user), Keys: r.Trusted.Keys(), Replace: true})
	})
	if err != nil {
		return "", fmt.Errorf("cannot rotate the signing key: %w", err)
	}
	return id, nil
}

func (r *Ring) makeSigner(ctx context.Context) error {
	rotator, ok := r.config.Provider.(provider.Rotator)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := rotator.RotateSigning(ctx); err != nil {
		return err
	}
	return r.loadSigners(ctx)
}

// tendSigner gives up a key that a rotation has replaced. A provider that replicas share
// has the new one already. One with a keystore to itself makes its own.
func (r *Ring) tendSigner(ctx context.Context) error {
	replaced := func() bool {
		r.mu.RLock()
		defer r.mu.RUnlock()
		return r.replaced[r.signers[len(r.signers)-1].ID()]
	}
	if !replaced() {
		return nil
	}
	err := r.loadSigners(ctx)
	if err == nil && replaced() {
		err = r.makeSigner(ctx)
	}
	if err == nil {
		_, err = r.signer(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot replace the signing key: %w", err)
	}
	return nil
}
