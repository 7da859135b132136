package header

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// An Act is what the entries that hold no key have in common.
type Act struct {
	// Nonce makes each act's bytes its own, so that a repeat is known for one.
	Nonce record.ID `json:"nonce"`
	Time  time.Time `json:"time"`
	// By is the user's name, encrypted. It is absent if Weir acted by itself.
	By []byte `json:"by,omitempty"`
}

// A Step is how far a Destruction takes its order.
type Step string

// The steps. Of Cancel and Destroy, the first in the log counts.
const (
	Order   Step = "order"
	Cancel  Step = "cancel"
	Destroy Step = "destroy"
)

// A Destruction is one step in destroying keys. An order with many keys takes
// several entries.
type Destruction struct {
	Act
	ID   record.ID `json:"id"`
	Step Step      `json:"step"`

	Due    time.Time `json:"due,omitzero"`
	Stream record.ID `json:"stream,omitzero"` // zero for a subject's keys in every stream
	What   string    `json:"what,omitempty"`
	Keys   []byte    `json:"keys,omitempty"` // their ids, end to end
}

// Signers vouches for public keys.
type Signers struct {
	Act
	Keys []signing.Public `json:"keys"`
	// Replace asks each replica that signs with one of them, other than this
	// entry's signer, to make a new key.
	Replace bool `json:"replace,omitempty"`
}

// A Rotation ends the sealing under the streams' keys that come before it in the
// log. The zero stream stands for Weir's own logs.
type Rotation struct {
	Act
	Streams []record.ID `json:"streams"`
}

// A Wrapping moves wrapping keys on. The first three maps give, by wrapping key,
// the lowest version that is spared.
type Wrapping struct {
	Act
	// Closed versions wrap no new key, and what they hold is to be rewrapped.
	Closed map[string]int `json:"closed,omitempty"`
	// Doomed versions are closed, and to be deleted after that.
	Doomed  map[string]int `json:"doomed,omitempty"`
	Deleted map[string]int `json:"deleted,omitempty"`
	// Homes gives levels their wrapping keys.
	Homes map[string]string `json:"homes,omitempty"`
}

// A Restoration says that entries may have been lost before it, and that the log
// is accepted as it is.
type Restoration struct {
	Act
	// Era is above that of every earlier Restoration, even a lost one.
	Era int64 `json:"era"`
}

// Body implements Entry.
func (d *Destruction) Body() ([]byte, error) { return actBody(kindDestruction, d) }

// Body implements Entry.
func (s *Signers) Body() ([]byte, error) { return actBody(kindSigners, s) }

// Body implements Entry.
func (r *Rotation) Body() ([]byte, error) { return actBody(kindRotation, r) }

// Body implements Entry.
func (w *Wrapping) Body() ([]byte, error) { return actBody(kindWrapping, w) }

// Body implements Entry.
func (r *Restoration) Body() ([]byte, error) { return actBody(kindRestoration, r) }

func actBody(kind byte, act any) ([]byte, error) {
	text, err := json.Marshal(act)
	return append([]byte{version, kind}, text...), err
}

// IsSigners reports whether a body, which need not be verified, claims to be Signers.
func IsSigners(body []byte) bool { return bytes.HasPrefix(body, []byte{version, kindSigners}) }

func parseAct(kind byte, text []byte) (Entry, error) {
	var e Entry
	switch kind {
	case kindDestruction:
		e = new(Destruction)
	case kindSigners:
		e = new(Signers)
	case kindRotation:
		e = new(Rotation)
	case kindWrapping:
		e = new(Wrapping)
	case kindRestoration:
		e = new(Restoration)
	default:
		return nil, seal.ErrNewer
	}
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if strict.Decode(e) != nil || strict.InputOffset() != int64(len(text)) {
		return nil, seal.ErrNewer
	}
	if d, ok := e.(*Destruction); ok && (len(d.Keys)%len(seal.KeyID{}) != 0 || d.Step != Order && d.Step != Cancel && d.Step != Destroy) {
		return nil, seal.ErrNewer
	}
	return e, nil
}
