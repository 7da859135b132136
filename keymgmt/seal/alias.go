package seal

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
)

// aliasSize makes a collision, which would let compaction drop another row, out of
// reach even for a writer who tries.
const aliasSize = 24

// Aliases gives each record key of one stream the name that the broker knows it by.
// Equal keys get equal aliases for good, so compaction goes on across rotations. It is
// not safe for concurrent use.
type Aliases struct {
	mac hash.Hash
	sum [sha256.Size]byte
}

// NewAliases takes a secret that belongs to one stream and never changes.
func NewAliases(secret []byte) *Aliases { return &Aliases{mac: hmac.New(sha256.New, secret)} }

// Of returns key's alias, which is valid until the next call. A null key has none.
func (a *Aliases) Of(key []byte) []byte {
	if key == nil {
		return nil
	}
	a.mac.Reset()
	a.mac.Write(key)
	return a.mac.Sum(a.sum[:0])[:aliasSize]
}
