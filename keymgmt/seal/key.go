package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/weirproxy/weir/internal/record"
)

// KeySize is the length of a data key: AES-256.
const KeySize = 32

// A KeyID finds an envelope's key header.
type KeyID [8]byte

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// A Key is a data key, with the stream and label that it is good for. It prints
// as its id.
type Key struct {
	id     KeyID
	stream record.ID
	label  record.Label
	// Behind a function, the secret is out of reach of reflection and so of every logger.
	newMAC func() hash.Hash
}

// NewKey wraps an unwrapped data key. Keys for Weir's own logs have the zero stream.
func NewKey(id KeyID, stream record.ID, label record.Label, secret [KeySize]byte) *Key {
	return &Key{id, stream, label, func() hash.Hash { return hmac.New(sha256.New, secret[:]) }}
}

// ID returns the id that envelopes sealed under k carry.
func (k *Key) ID() KeyID { return k.id }

// Stream returns the only stream whose records k seals.
func (k *Key) Stream() record.ID { return k.stream }

// Label returns the label of every record that is sealed under k.
func (k *Key) Label() record.Label { return k.label }

func (k *Key) String() string { return "key " + k.id.String() }

// subkeyInfo is the start of HKDF's info; the salt follows it.
const subkeyInfo = "weir seal v1"

// A subkey is the cipher for one key and salt. It remembers both, because the
// records of a batch share them.
type subkey struct {
	key  *Key
	salt [saltSize]byte
	aead cipher.AEAD

	mac     hash.Hash
	scratch [max(sha256.Size, len(subkeyInfo)+saltSize+1)]byte
}

// derive computes HKDF-Expand(SHA-256, key, subkeyInfo | salt, 32). For one block
// that is a single HMAC, and keeping the HMAC makes batches of one cheap.
func (s *subkey) derive(key *Key, salt [saltSize]byte) {
	if s.key == key {
		s.mac.Reset()
	} else {
		s.mac = key.newMAC()
	}
	s.key, s.salt = key, salt
	s.mac.Write(append(append(append(s.scratch[:0], subkeyInfo...), salt[:]...), 1))
	block, err := aes.NewCipher(s.mac.Sum(s.scratch[:0]))
	if err == nil {
		s.aead, err = cipher.NewGCM(block)
	}
	if err != nil {
		panic(fmt.Sprintf("seal: AES-256-GCM is unavailable: %v", err))
	}
	clear(s.scratch[:])
}
