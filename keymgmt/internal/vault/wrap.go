package vault

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/weirproxy/weir/keymgmt/internal/provider"
)

// maxAdvance bounds the rotations of one call.
const maxAdvance = 1000

var (
	plainLevel = regexp.MustCompile(`^[\w-]*\w$`)
	keySuffix  = regexp.MustCompile(`^(\.[\w.-]+)?$`)
	ciphertext = regexp.MustCompile(`^vault:v(\d+):`)
)

// wrappingKey returns the Transit key of a level.
func (p *Provider) wrappingKey(level string) string {
	switch {
	case level == "":
		return p.name + ".wrap"
	case plainLevel.MatchString(level):
		return p.name + ".wrap." + level
	}
	return fmt.Sprintf("%s.wrap.x.%x", p.name, level)
}

// own returns the Transit key that the key log calls by a URI, if it is this provider's.
func (p *Provider) own(uri string) (string, error) {
	if suffix, ok := strings.CutPrefix(uri, Scheme+p.wrappingKey("")); !ok || !keySuffix.MatchString(suffix) {
		return "", provider.ErrNoKey
	}
	return strings.TrimPrefix(uri, Scheme), nil
}

// denied tells a level that the token's policy leaves out from a token that ran out.
// Vault answers both alike.
func (p *Provider) denied(ctx context.Context, key string, err error) error {
	if key != p.wrappingKey("") && refusedWith(err, http.StatusForbidden) {
		if _, bad := p.lookUpToken(ctx); bad == nil {
			return provider.ErrNoKey
		}
	}
	return err
}

func (p *Provider) transit(parts ...string) string {
	return p.settings.Transit + "/" + strings.Join(parts, "/")
}

// Wrap implements keymgmt.Provider. Vault makes a level's key at its first use, if
// the token may.
func (p *Provider) Wrap(ctx context.Context, level string, secret, binding []byte) (string, []byte, error) {
	var answer struct{ Ciphertext string }
	key := p.wrappingKey(level)
	request := map[string]any{"plaintext": encode(secret), "associated_data": encode(binding)}
	if err := p.call(ctx, p.transit("encrypt", key), request, &answer); err != nil {
		return "", nil, p.denied(ctx, key, err)
	}
	version := ciphertext.FindStringSubmatch(answer.Ciphertext)
	if version == nil {
		return "", nil, errors.New("there is no ciphertext in Vault's answer")
	}
	return Scheme + key + "/" + version[1], []byte(answer.Ciphertext), nil
}

// Unwrap implements keymgmt.Provider.
func (p *Provider) Unwrap(ctx context.Context, name string, wrapped, binding []byte) ([]byte, error) {
	uri, _ := provider.SplitName(name)
	key, err := p.own(uri)
	if err != nil {
		return nil, err
	}
	var answer struct{ Plaintext []byte }
	err = p.call(ctx, p.transit("decrypt", key), map[string]any{"ciphertext": string(wrapped), "associated_data": encode(binding)}, &answer)
	if refusedWith(err, http.StatusBadRequest) { // no such key, no such version, or another key of that name
		return nil, fmt.Errorf("%w: %w", provider.ErrGone, err)
	}
	return answer.Plaintext, p.denied(ctx, key, err)
}

func encode(b []byte) string { return base64.StdEncoding.EncodeToString(b) }

// RootSecret implements keymgmt.Provider. No secret leaves Vault, so the key log holds one.
func (p *Provider) RootSecret(context.Context) ([]byte, error) { return nil, errors.ErrUnsupported }

type versions struct {
	Latest        int `json:"latest_version"`
	MinAvailable  int `json:"min_available_version"`
	MinDecryption int `json:"min_decryption_version"`
	MinEncryption int `json:"min_encryption_version"`
}

func (p *Provider) versions(ctx context.Context, uri string) (key string, v versions, err error) {
	if key, err = p.own(uri); err == nil {
		err = p.denied(ctx, key, p.call(ctx, p.transit("keys", key), nil, &v))
	}
	return key, v, err
}

// AdvanceWrapping implements provider.Rotator.
func (p *Provider) AdvanceWrapping(ctx context.Context, uri string, atLeast int) (int, error) {
	for range maxAdvance {
		key, v, err := p.versions(ctx, uri)
		if err != nil || v.Latest >= atLeast {
			return v.Latest, err
		}
		if err := p.call(ctx, p.transit("keys", key, "rotate"), map[string]any{}, nil); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("%s has not reached version %d after %d rotations", uri, atLeast, maxAdvance)
}

// PruneWrapping implements provider.Rotator. Raising the least version only hides the
// older ones; trimming deletes them.
func (p *Provider) PruneWrapping(ctx context.Context, uri string, below int) error {
	key, v, err := p.versions(ctx, uri)
	if err != nil || v.MinAvailable >= below {
		return err
	}
	least := map[string]any{"min_decryption_version": max(below, v.MinDecryption), "min_encryption_version": max(below, v.MinDecryption, v.MinEncryption)}
	if err := p.call(ctx, p.transit("keys", key, "config"), least, nil); err != nil {
		return err
	}
	return p.call(ctx, p.transit("keys", key, "trim"), map[string]any{"min_available_version": below}, nil)
}
