package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	purpose = "catalog"       // of the keys that seal entries
	domain  = "catalog-entry" // of their signatures

	entryMagic   = "WCAT"
	entryVersion = 1
	kindChanges  = 1 // kind 2 is reserved for snapshots

	linkSize = 2 + 8 + sha256.Size
	// maxContent keeps an entry within Kafka's default message limit.
	maxContent = 900 << 10
)

var errNewer = errors.New("it was written by a later release, in a form that this one does not know\nhint: upgrade Weir")

// A hash identifies an entry. It leaves out the signature, so that a second
// signature on the same body makes no second entry.
type hash [sha256.Size]byte

func hashOf(body []byte) hash { return sha256.Sum256(body) }

// An entry is a body whose signature was verified.
type entry struct {
	revision uint64
	previous hash
	link     []byte // all before the envelope, which is bound to it
	envelope seal.Envelope
}

// content is what an entry seals.
type content struct {
	Actor   string           `json:"actor"`
	Time    time.Time        `json:"time"`
	Changes []catalog.Change `json:"changes"`
	// Keys is how far a replica must have read the key log before it applies the entry.
	Keys keymgmt.Mark `json:"keys,omitzero"`
}

func (c *content) encode() ([]byte, error) {
	plaintext, err := json.Marshal(c)
	if len(plaintext) > maxContent {
		return nil, fmt.Errorf("the changes take %d bytes, and one revision holds %d\nhint: make them in several steps", len(plaintext), maxContent)
	}
	return plaintext, err
}

// decodeContent refuses a field that it does not know: that could be a limit on a
// grant. Its error leaves out the decoder's, which may quote a credential.
func decodeContent(plaintext []byte) (*content, error) {
	var (
		c     content
		shape struct{ Changes []map[string]json.RawMessage }
	)
	strict := json.NewDecoder(bytes.NewReader(plaintext))
	strict.DisallowUnknownFields()
	if strict.Decode(&c) != nil || json.Unmarshal(plaintext, &shape) != nil {
		return nil, errNewer
	}
	for _, edits := range shape.Changes {
		if len(edits) != 1 {
			return nil, errNewer
		}
	}
	return &c, nil
}

// sealAndSign returns the entry that follows base, and the head that it would make.
func sealAndSign(ctx context.Context, keys *keymgmt.Keyring, base head, plaintext []byte) ([]byte, head, error) {
	key, err := keys.PurposeKey(ctx, purpose)
	if err != nil {
		return nil, head{}, err
	}
	link := binary.BigEndian.AppendUint64([]byte{entryVersion, kindChanges}, base.revision+1)
	link = append(link, base.hash[:]...)
	body := slices.Concat(link, key.SealEntry(link, plaintext))
	value, err := sign(ctx, keys, body)
	return value, head{base.revision + 1, hashOf(body)}, err
}

// sign frames a body. The frame is the same in every version, so that any release
// can tell a newer entry from a forged one.
func sign(ctx context.Context, keys *keymgmt.Keyring, body []byte) ([]byte, error) {
	signature, err := keys.Sign(ctx, domain, body)
	if err != nil {
		return nil, err
	}
	b := cryptobyte.NewBuilder([]byte(entryMagic))
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(body) })
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(signature) })
	return b.Bytes()
}

// verify undoes sign.
func verify(keys *keymgmt.Keyring, value []byte) ([]byte, error) {
	body, signature, ok := splitEntry(value)
	if !ok {
		return nil, errors.New("it is not a catalog entry")
	}
	if err := keys.Verify(domain, body, signature); err != nil {
		return nil, err
	}
	return body, nil
}

func splitEntry(value []byte) (body, signature cryptobyte.String, ok bool) {
	rest, ok := bytes.CutPrefix(value, []byte(entryMagic))
	s := cryptobyte.String(rest)
	ok = ok && s.ReadUint24LengthPrefixed(&body) && s.ReadUint16LengthPrefixed(&signature) && s.Empty()
	return body, signature, ok
}

func parseEntry(body []byte) (*entry, error) {
	if len(body) < linkSize || body[0] != entryVersion || body[1] != kindChanges {
		return nil, errNewer
	}
	e := &entry{revision: binary.BigEndian.Uint64(body[2:]), previous: hash(body[10:]), link: body[:linkSize]}
	if !e.envelope.Parse(body[linkSize:]) {
		return nil, errNewer
	}
	return e, nil
}

func (e *entry) open(key *seal.Key) (*content, error) {
	plaintext, err := key.OpenEntry(e.link, &e.envelope)
	if err != nil {
		return nil, err
	}
	return decodeContent(plaintext)
}
