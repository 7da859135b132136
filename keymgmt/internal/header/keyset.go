package header

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/keymgmt/seal"
)

// PackedSize is the length of a data key under a packing key: nonce, key and tag.
const PackedSize = 12 + seal.KeySize + 16

// A KeySet holds many data keys of one level for one signature. The provider wraps
// only a packing key, which several sets may share.
type KeySet struct {
	Level       string
	WrappingKey string
	Wrapped     []byte
	Keys        []Packed
}

// A Packed is a data key, encrypted under its set's packing key.
type Packed struct {
	Description
	Secret [PackedSize]byte
}

// PackingBinding returns what the packing key of a level is bound to.
func PackingBinding(level string) []byte { return append([]byte{version, kindKeySet}, level...) }

// Body implements Entry.
func (k *KeySet) Body() ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte{version, kindKeySet})
	b.AddUint8LengthPrefixed(adding([]byte(k.Level)))
	b.AddUint8LengthPrefixed(adding([]byte(k.WrappingKey)))
	b.AddUint16LengthPrefixed(adding(k.Wrapped))
	for i := range k.Keys {
		k.Keys[i].add(b)
		b.AddBytes(k.Keys[i].Secret[:])
	}
	return b.Bytes()
}

func parseKeySet(s cryptobyte.String) (Entry, error) {
	var level, name, wrapped cryptobyte.String
	if !s.ReadUint8LengthPrefixed(&level) || !s.ReadUint8LengthPrefixed(&name) || !s.ReadUint16LengthPrefixed(&wrapped) {
		return nil, seal.ErrNewer
	}
	set := &KeySet{Level: string(level), WrappingKey: string(name), Wrapped: bytes.Clone(wrapped)}
	for !s.Empty() {
		var p Packed
		if !p.read(&s) || !s.CopyBytes(p.Secret[:]) || p.Scope.Level() != set.Level {
			return nil, seal.ErrNewer
		}
		set.Keys = append(set.Keys, p)
	}
	return set, nil
}
