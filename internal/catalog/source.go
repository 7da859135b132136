package catalog

import (
	"fmt"
	"time"
)

const maxKeys = 16 // of one source

// A SourceKey is the public half of a source's long-term key.
type SourceKey struct {
	// Scheme is recorded because an RSA key alone does not say how it pads.
	Scheme string `json:"scheme"`
	// PublicKey is PKIX, in DER.
	PublicKey []byte    `json:"public_key"`
	Enrolled  time.Time `json:"enrolled"`
}

func checkSourceKeys(u *User) error {
	if len(u.Keys) > maxKeys {
		return fmt.Errorf("a user may have at most %d source keys", maxKeys)
	}
	for _, key := range u.Keys {
		if key.Scheme == "" || len(key.PublicKey) == 0 {
			return fmt.Errorf("a source key of %q is incomplete", u.Name)
		}
	}
	return nil
}
