// Package provider says what a keyring asks of whoever holds its long-term keys.
package provider

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// ErrNoKey reports a wrapping key that a provider does not hold, or may not use.
// Unlike a fault, it does not pass by itself.
var ErrNoKey = errors.New("the key provider does not hold the wrapping key")

// ErrGone reports a provider's firm answer that it cannot unwrap something.
var ErrGone = errors.New("its wrapping key is gone")

// A Provider is a keymgmt.Provider.
type Provider interface {
	SigningKeys(ctx context.Context) ([]signing.Key, error)
	Wrap(ctx context.Context, level string, key, binding []byte) (wrappingKey string, wrapped []byte, err error)
	Unwrap(ctx context.Context, wrappingKey string, wrapped, binding []byte) ([]byte, error)
	RootSecret(ctx context.Context) ([]byte, error)
}

// A Rotator is a Provider that can replace its keys. Its wrapping keys are named
// "key/version". Several replicas may make the same call, and make it again.
type Rotator interface {
	// AdvanceWrapping makes Wrap use at least this version of a key, and returns
	// the one that it uses.
	AdvanceWrapping(ctx context.Context, key string, atLeast int) (int, error)
	// PruneWrapping deletes, for good, the versions of a key below this one.
	PruneWrapping(ctx context.Context, key string, below int) error
	// RotateSigning adds a version of the signing key.
	RotateSigning(ctx context.Context) error
}

// An Anchor keeps a few short texts out of the brokers' reach.
type Anchor interface {
	// UpdateAnchor gives update the named text, which is empty at first, and stores
	// the result unless it is nil. It calls update again if another writer got in
	// between. With nowhere to store it, the error is errors.ErrUnsupported.
	UpdateAnchor(ctx context.Context, name string, update func(old []byte) []byte) error
	// AnchorPlace tells an operator where the text is.
	AnchorPlace(name string) string
}

// A Renewer is a Provider whose login runs out.
type Renewer interface {
	// Renew extends the login, and says when to do so again.
	Renew(ctx context.Context) (again time.Duration, err error)
}

// Name names one version of a wrapping key.
func Name(key string, version int) string { return key + "/" + strconv.Itoa(version) }

// SplitName undoes Name. A name without a version has version 0.
func SplitName(name string) (key string, version int) {
	slash := strings.LastIndexByte(name, '/')
	if version, err := strconv.Atoi(name[slash+1:]); slash >= 0 && err == nil && version > 0 {
		return name[:slash], version
	}
	return name, 0
}
