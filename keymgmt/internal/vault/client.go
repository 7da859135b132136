// Package vault is the key provider that keeps its keys in HashiCorp Vault's Transit
// engine, and its anchors in the key-value engine.
package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/sigstore/sigstore/pkg/signature/kms/hashivault"

	"github.com/weirproxy/weir/internal/record"
)

// Scheme begins the URI of a key in Vault.
const Scheme = hashivault.ReferenceScheme

const (
	callTimeout = 10 * time.Second
	// maxRenewal is how soon a token that was replaced is looked at, at the latest.
	maxRenewal = time.Minute
	// maxSigning bounds the calls through sigstore, which cannot be cancelled.
	maxSigning = 32
)

// Settings say where Vault is. What is empty comes from the variables that Vault's
// and sigstore's own tools read.
type Settings struct {
	Address string
	// Token is asked at each call, so that an agent may replace the token.
	Token   func() (record.Secret, error)
	Transit string // the Transit engine's mount
	KV      string // the mount of a key-value engine of version 2
}

// A Provider is one installation's keys in Vault.
type Provider struct {
	settings Settings
	name     string // of the signing key
	client   *api.Client
	signing  chan struct{}

	mu          sync.Mutex
	signer      *hashivault.SignerVerifier
	signerToken record.Secret
}

// Open checks the settings. It does not call Vault.
func Open(uri string, s Settings) (*Provider, error) {
	if hashivault.ValidReference(uri) != nil {
		return nil, fmt.Errorf("%q does not name a key in Vault\nhint: write %sNAME, with letters, digits, - and _", uri, Scheme)
	}
	if s.Address = cmp.Or(s.Address, os.Getenv(api.EnvVaultAddress)); s.Address == "" {
		return nil, errors.New("nothing says where Vault is\nhint: set keys.vault.address or VAULT_ADDR")
	}
	s.Transit = strings.Trim(cmp.Or(s.Transit, os.Getenv("TRANSIT_SECRET_ENGINE_PATH"), "transit"), "/")
	s.KV = strings.Trim(cmp.Or(s.KV, "secret"), "/")
	client, err := api.NewClient(&api.Config{Address: s.Address, Timeout: callTimeout})
	if err != nil {
		return nil, fmt.Errorf("cannot use Vault at %q: %w", s.Address, err)
	}
	return &Provider{settings: s, name: strings.TrimPrefix(uri, Scheme), client: client, signing: make(chan struct{}, maxSigning)}, nil
}

func (p *Provider) token() (string, error) {
	var token record.Secret
	if p.settings.Token != nil {
		var err error
		if token, err = p.settings.Token(); err != nil {
			return "", err
		}
	}
	if found := strings.TrimSpace(cmp.Or(token.Reveal(), os.Getenv(api.EnvVaultToken))); found != "" {
		return found, nil
	}
	return "", errors.New("there is no token for Vault\nhint: set keys.vault.token_file or VAULT_TOKEN")
}

var errAbsent = errors.New("nothing is there")

// call reads path, or with a request writes to it, and decodes the answer's data.
func (p *Provider) call(ctx context.Context, path string, request map[string]any, data any) error {
	secret, err := p.send(ctx, path, request)
	switch {
	case err != nil || data == nil:
		return err
	case secret == nil || secret.Data == nil:
		return fmt.Errorf("%s in Vault: %w", path, errAbsent)
	}
	text, err := json.Marshal(secret.Data)
	if err != nil || json.Unmarshal(text, data) != nil {
		return fmt.Errorf("cannot read Vault's answer for %s", path)
	}
	return nil
}

func (p *Provider) send(ctx context.Context, path string, request map[string]any) (secret *api.Secret, err error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	p.client.SetToken(token)
	if request == nil {
		secret, err = p.client.Logical().ReadWithContext(ctx, path)
	} else {
		secret, err = p.client.Logical().WriteWithContext(ctx, path, request)
	}
	return secret, p.explain(path, err)
}

// A refusal is an answer from Vault, on one line.
type refusal struct {
	status        int
	path, reasons string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Vault answers %d for %s: %s", r.status, r.path, r.reasons)
	switch r.status {
	case http.StatusForbidden:
		text += "\nhint: check that the token is still valid, and has the policy in docs/keys.md"
	case http.StatusNotFound:
		text += "\nhint: enable that engine, or name its mount in keys.vault.transit or keys.vault.kv"
	}
	return text
}

func (p *Provider) explain(path string, err error) error {
	if answer, ok := errors.AsType[*api.ResponseError](err); ok {
		return &refusal{answer.StatusCode, path, strings.Join(strings.Fields(strings.Join(answer.Errors, "; ")), " ")}
	} else if err != nil {
		return fmt.Errorf("cannot reach Vault at %s: %w", p.settings.Address, err)
	}
	return nil
}

func refusedWith(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

type tokenInfo struct {
	TTL       int  `json:"ttl"`
	Renewable bool `json:"renewable"`
}

func (p *Provider) lookUpToken(ctx context.Context) (t tokenInfo, err error) {
	err = p.call(ctx, "auth/token/lookup-self", nil, &t)
	return t, err
}

// Renew implements provider.Renewer.
func (p *Provider) Renew(ctx context.Context) (time.Duration, error) {
	t, err := p.lookUpToken(ctx)
	if err != nil || !t.Renewable {
		return maxRenewal, err
	}
	renewed, err := p.send(ctx, "auth/token/renew-self", map[string]any{})
	if err != nil || renewed == nil || renewed.Auth == nil {
		return maxRenewal, err
	}
	return min(max(time.Duration(renewed.Auth.LeaseDuration), 1)*time.Second/3, maxRenewal), nil
}
