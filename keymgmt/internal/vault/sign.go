package vault

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms/hashivault"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// Create makes the signing key, unless it is there.
func (p *Provider) Create(ctx context.Context) error {
	if _, err := p.SigningKeys(ctx); !errors.Is(err, errAbsent) {
		return err
	}
	return p.call(ctx, p.transit("keys", p.name), map[string]any{"type": hashivault.AlgorithmRSA3072}, nil)
}

// SigningKeys implements keymgmt.Provider. Sigstore knows only the latest version's
// public key, so the list comes from Vault itself.
func (p *Provider) SigningKeys(ctx context.Context) ([]signing.Key, error) {
	var key struct {
		Type string
		Keys map[int]any
	}
	path := p.transit("keys", p.name)
	if err := p.call(ctx, path, nil, &key); errors.Is(err, errAbsent) {
		return nil, fmt.Errorf("%w\nhint: for a new installation or a move to Vault, run: vault write %s type=rsa-3072", err, path)
	} else if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(key.Type, "rsa-") {
		return nil, fmt.Errorf("the key %s in Vault is of the wrong type: it is %s, and must be RSA\nhint: name a key of type rsa-3072", path, key.Type)
	}
	var keys []signing.Key
	for _, number := range slices.Sorted(maps.Keys(key.Keys)) {
		described, _ := key.Keys[number].(map[string]any)
		text, _ := described["public_key"].(string)
		public, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("cannot read version %d of %s in Vault: %w", number, path, err)
		}
		// Sigstore asks for PKCS #1 v1.5, where Vault would choose PSS.
		keys = append(keys, signing.Key{Scheme: signing.RSAPKCS1, Signer: version{p, number, public}})
	}
	return keys, nil
}

// RotateSigning implements provider.Rotator.
func (p *Provider) RotateSigning(ctx context.Context) error {
	return p.call(ctx, p.transit("keys", p.name, "rotate"), map[string]any{}, nil)
}

// A version signs with one version of the key, however often that is rotated.
type version struct {
	provider *Provider
	number   int
	public   crypto.PublicKey
}

func (v version) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return v.public, nil
}

// SignMessage gives up when its context ends, which sigstore's client does not. The
// call that it leaves behind ends with its connection.
func (v version) SignMessage(message io.Reader, opts ...signature.SignOption) ([]byte, error) {
	p, ctx := v.provider, context.Background()
	for _, o := range opts {
		o.ApplyContext(&ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	signer, err := p.loadSigner()
	if err != nil {
		return nil, err
	}
	path := p.transit("sign", p.name)
	select {
	case p.signing <- struct{}{}:
	case <-ctx.Done():
		return nil, p.explain(path, ctx.Err())
	}
	var signed []byte
	done := make(chan error, 1)
	go func() {
		defer func() { <-p.signing }()
		var err error
		signed, err = signer.SignMessage(message, options.WithKeyVersion(strconv.Itoa(v.number)))
		done <- err
	}()
	select {
	case err := <-done:
		return signed, p.explain(path, err)
	case <-ctx.Done():
		return nil, p.explain(path, ctx.Err())
	}
}

// loadSigner keeps sigstore's client for as long as the token stays the same.
func (p *Provider) loadSigner() (*hashivault.SignerVerifier, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.signer == nil || p.signerToken.Reveal() != token {
		auth := options.RPCAuth{Address: p.settings.Address, Path: p.settings.Transit, Token: token}
		p.signer, err = hashivault.LoadSignerVerifier(Scheme+p.name, crypto.SHA256, options.WithRPCAuthOpts(auth))
		p.signerToken = record.Secret(token)
	}
	return p.signer, err
}
