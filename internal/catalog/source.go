package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// Limits for one source. Keys that have ended stay listed, so there are more of those.
const (
	maxOpenKeys = 16
	maxKeys     = 1024
)

// A SourceKey is the public half of a source's long-term key. It stays listed
// after it has expired or been revoked, so that old records can be verified.
type SourceKey struct {
	// Scheme is recorded because an RSA key alone does not say how it pads.
	Scheme string `json:"scheme"`
	// PublicKey is PKIX, in DER.
	PublicKey []byte    `json:"public_key"`
	Enrolled  time.Time `json:"enrolled"`
	// Expires is the end of a rotation's overlap, or of the key's certificate. Zero is never.
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
	// Certificate is set if a CA vouched for the key when it was enrolled.
	Certificate *Certificate `json:"certificate,omitempty"`
}

// A Certificate is what is kept of the X.509 chain that came with a source's key.
type Certificate struct {
	Subject string `json:"subject"`
	Issuer  string `json:"issuer"`
	Serial  string `json:"serial"`
	// NotAfter is the earliest in the chain.
	NotAfter time.Time `json:"not_after"`
}

// ID is the key's fingerprint: the SHA-256 of PublicKey, in hexadecimal.
func (k *SourceKey) ID() string {
	sum := sha256.Sum256(k.PublicKey)
	return hex.EncodeToString(sum[:])
}

// UsableAt reports whether a gateway whose clock says now accepts the key. A
// revocation holds whatever the clock says, since it may be another replica's.
func (k *SourceKey) UsableAt(now time.Time) bool {
	return k.Revoked.IsZero() && (k.Expires.IsZero() || now.Before(k.Expires))
}

// WithKeysRevoked returns a copy of u in which every key is revoked. One that was
// revoked before keeps its time.
func (u *User) WithKeysRevoked(at time.Time) *User {
	revoked := *u
	revoked.Keys = slices.Clone(u.Keys)
	for i := range revoked.Keys {
		if key := &revoked.Keys[i]; key.Revoked.IsZero() {
			key.Revoked = at
		}
	}
	return &revoked
}

func checkSourceKeys(u *User) error {
	open := 0
	for _, key := range u.Keys {
		if key.Expires.IsZero() && key.Revoked.IsZero() {
			open++
		}
	}
	switch {
	case open > maxOpenKeys:
		return fmt.Errorf("a user may have at most %d source keys that are neither revoked nor due to expire", maxOpenKeys)
	case len(u.Keys) > maxKeys:
		return fmt.Errorf("a user may have at most %d source keys, counting those that have ended\n"+
			`hint: forget those whose records are gone, with "weir user alter NAME --remove-key FINGERPRINT"`, maxKeys)
	}
	for _, key := range u.Keys {
		if key.Scheme == "" || len(key.PublicKey) == 0 {
			return fmt.Errorf("a source key of %q is incomplete", u.Name)
		}
	}
	return nil
}
