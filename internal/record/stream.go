package record

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
)

// InternalPrefix begins the name of every topic that holds Weir's own state.
const InternalPrefix = "__weir_"

// An ID names one thing for good: a stream made again under an old name has a
// new ID. It is written as 32 hexadecimal digits.
type ID [16]byte

// NewID returns a random ID.
func NewID() (id ID) {
	rand.Read(id[:])
	return id
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("an id has 32 hexadecimal digits, not %d", len(text))
	}
	_, err := hex.Decode(id[:], text)
	return err
}
