// Package plugin is the key provider for a KMS that Weir does not know. For the URI
// SCHEME://KEY, sigstore's program sigstore-kms-SCHEME signs, and the program
// weir-kms-SCHEME does the rest. docs/keys.md specifies the latter.
package plugin

import (
	"bytes"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/sigstore/sigstore/pkg/signature/kms"

	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

const (
	protocol  = 1
	maxAnswer = 64 << 10
	maxRaces  = 20
)

var callTimeout = 10 * time.Second // a test shortens it

var validURI = regexp.MustCompile(`^([a-z][a-z0-9-]*)://.+$`)

// A Provider is a pair of programs.
type Provider struct {
	uri, program string
	signer       kms.SignerVerifier

	mu     sync.Mutex
	scheme string // found at the first use
}

// Open finds both programs on the PATH.
func Open(ctx context.Context, uri string) (*Provider, error) {
	parts := validURI.FindStringSubmatch(uri)
	if parts == nil {
		return nil, fmt.Errorf("%q is not a KMS URI\nhint: write hashivault://NAME, or SCHEME://KEY for a plug-in", uri)
	}
	missing := func(program string, err error) error {
		return fmt.Errorf("cannot use the KMS %q: %w\nhint: put the plug-in %s%s on the PATH", uri, err, program, parts[1])
	}
	program, err := exec.LookPath("weir-kms-" + parts[1])
	if err != nil {
		return nil, missing("weir-kms-", err)
	}
	// Sigstore would keep a deadline for every later call.
	signer, err := kms.Get(context.WithoutCancel(ctx), uri, crypto.SHA256)
	if err != nil {
		return nil, missing("sigstore-kms-", err)
	}
	return &Provider{uri: uri, program: program, signer: signer}, nil
}

// A message is a request or an answer.
type message struct {
	Protocol int    `json:"protocol,omitempty"`
	URI      string `json:"uri,omitempty"`
	Method   string `json:"method,omitempty"`

	Level      string `json:"level,omitempty"`
	Key        string `json:"key,omitempty"`
	Version    int    `json:"version,omitempty"`
	Plaintext  []byte `json:"plaintext,omitempty"`
	Ciphertext []byte `json:"ciphertext,omitempty"`
	Binding    []byte `json:"binding,omitempty"`
	Name       string `json:"name,omitempty"`
	Old        string `json:"old,omitempty"`
	Text       string `json:"text,omitempty"`

	Error string `json:"error,omitempty"`
	Code  string `json:"code,omitempty"`
}

var (
	errSilent   = errors.New("the plug-in is silent")
	errConflict = errors.New("another writer got in between")
	codes       = map[string]error{"no_key": provider.ErrNoKey, "gone": provider.ErrGone, "unsupported": errors.ErrUnsupported, "conflict": errConflict}
)

// call runs the program once. Keys pass through pipes only, and nothing that it
// prints, apart from its error, is ever shown.
func (p *Provider) call(ctx context.Context, request message) (answer message, err error) {
	request.Protocol, request.URI = protocol, p.uri
	input, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errSilent)
	defer cancel()
	var output bounded
	cmd := exec.CommandContext(ctx, p.program)
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = bytes.NewReader(input), &output, time.Second
	err = cmd.Run()
	unreadable := json.Unmarshal(output.bytes, &answer)
	switch {
	case errors.Is(context.Cause(ctx), errSilent):
		err = fmt.Errorf("no answer within %v: %w", callTimeout, ctx.Err())
	case ctx.Err() != nil:
		err = ctx.Err()
	case output.err != nil: // of which the program's own failure, a broken pipe, says nothing
		err = output.err
	case codes[answer.Code] != nil:
		err = codes[answer.Code]
	case answer.Error != "" || answer.Code != "":
		err = fmt.Errorf("%.500q", strings.TrimSpace(answer.Code+" "+answer.Error))
	case err == nil && unreadable != nil:
		err = errors.New("its answer is not the JSON object that docs/keys.md describes")
	}
	if err != nil {
		return message{}, fmt.Errorf("%s, asked to %s: %w", p.program, request.Method, err)
	}
	return answer, nil
}

type bounded struct {
	bytes []byte
	err   error
}

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.bytes)+len(p) > maxAnswer {
		b.err = fmt.Errorf("its answer is over %d bytes", maxAnswer)
		return 0, b.err
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// SigningKeys implements keymgmt.Provider. Sigstore's protocol does not say how an
// RSA key pads, so a trial signature does.
func (p *Provider) SigningKeys(ctx context.Context) ([]signing.Key, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, scheme := range []string{signing.RSAPKCS1, signing.RSAPSS} {
		if p.scheme != "" {
			break
		}
		signer, err := signing.Load(ctx, signing.Key{Scheme: scheme, Signer: p.signer})
		if err == nil {
			_, err = signer.Sign(ctx, "trial", nil)
		}
		if err == nil {
			p.scheme = scheme
		} else if !errors.Is(err, signing.ErrMismatch) {
			return nil, err
		}
	}
	if p.scheme == "" {
		return nil, fmt.Errorf("the KMS %q signs neither by PKCS #1 v1.5 nor by PSS with 32 bytes of salt, over SHA-256", p.uri)
	}
	return []signing.Key{{Scheme: p.scheme, Signer: p.signer}}, nil
}

// Wrap implements keymgmt.Provider. Nothing is known of the program, so a key is
// not entrusted to it without getting it back once.
func (p *Provider) Wrap(ctx context.Context, level string, secret, binding []byte) (string, []byte, error) {
	answer, err := p.call(ctx, message{Method: "wrap", Level: level, Plaintext: secret, Binding: binding})
	if err != nil {
		return "", nil, err
	}
	name := provider.Name(p.uri+"#"+answer.Key, max(answer.Version, 1))
	back, err := p.Unwrap(ctx, name, answer.Ciphertext, binding)
	defer clear(back)
	if err == nil && (!bytes.Equal(back, secret) || bytes.Contains(answer.Ciphertext, secret)) {
		err = fmt.Errorf("%s does not encrypt keys, or does not give them back", p.program)
	}
	return name, answer.Ciphertext, err
}

// about calls a method that concerns one wrapping key, if that is this provider's.
func (p *Provider) about(ctx context.Context, key string, request message) (message, error) {
	var own bool
	if request.Key, own = strings.CutPrefix(key, p.uri+"#"); !own {
		return message{}, provider.ErrNoKey
	}
	return p.call(ctx, request)
}

// Unwrap implements keymgmt.Provider.
func (p *Provider) Unwrap(ctx context.Context, name string, wrapped, binding []byte) ([]byte, error) {
	key, version := provider.SplitName(name)
	answer, err := p.about(ctx, key, message{Method: "unwrap", Version: version, Ciphertext: wrapped, Binding: binding})
	return answer.Plaintext, err
}

// RootSecret implements keymgmt.Provider.
func (p *Provider) RootSecret(context.Context) ([]byte, error) { return nil, errors.ErrUnsupported }

// AdvanceWrapping implements provider.Rotator.
func (p *Provider) AdvanceWrapping(ctx context.Context, key string, atLeast int) (int, error) {
	answer, err := p.about(ctx, key, message{Method: "advance", Version: atLeast})
	if err == nil && answer.Version < atLeast {
		err = fmt.Errorf("%s stayed at version %d when asked for %d", p.program, answer.Version, atLeast)
	}
	return answer.Version, err
}

// PruneWrapping implements provider.Rotator.
func (p *Provider) PruneWrapping(ctx context.Context, key string, below int) error {
	_, err := p.about(ctx, key, message{Method: "prune", Version: below})
	return err
}

// RotateSigning implements provider.Rotator. Sigstore's programs know one key for each URI.
func (p *Provider) RotateSigning(context.Context) error {
	return fmt.Errorf("a plug-in cannot rotate its signing key: %w\nhint: make a new key in the KMS, and move to its URI as to another provider", errors.ErrUnsupported)
}

// AnchorPlace implements provider.Anchor.
func (p *Provider) AnchorPlace(name string) string {
	return fmt.Sprintf("the anchor %q of %s", name, p.uri)
}

// UpdateAnchor implements provider.Anchor.
func (p *Provider) UpdateAnchor(ctx context.Context, name string, update func([]byte) []byte) error {
	for races := 1; ; races++ {
		old, err := p.call(ctx, message{Method: "read_anchor", Name: name})
		if err != nil {
			return err
		}
		next := update([]byte(old.Text))
		if next == nil {
			return nil
		}
		_, err = p.call(ctx, message{Method: "write_anchor", Name: name, Old: old.Text, Text: string(next)})
		if !errors.Is(err, errConflict) || races == maxRaces {
			return err
		}
	}
}
