package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/record"
)

// Version is that of the entries that this release writes.
const Version = 1

// The kinds of entry that the log writes about itself. All others are events.
const (
	Started    record.EventKind = "started"    // the first of a chain
	Stopped    record.EventKind = "stopped"    // the last, but for its checkpoint
	Checkpoint record.EventKind = "checkpoint" // signs all of its chain so far
	Trimmed    record.EventKind = "trimmed"    // old entries were deleted on purpose
	Exported   record.EventKind = "export"     // the last line of an export, which signs the file
)

// An Entry is one line of the audit log. Its JSON is a stored format, which
// docs/formats-state.md specifies.
type Entry struct {
	Version int `json:"v"`
	// Chain and Seq say where the entry belongs. A chain is one run of one replica,
	// and counts from 1.
	Chain record.ID `json:"chain,omitzero"`
	Seq   uint64    `json:"seq,omitempty"`

	Time time.Time `json:"time"`
	// Until is the time of the last event, in an entry that stands for several.
	Until time.Time        `json:"until,omitzero"`
	Kind  record.EventKind `json:"kind"`

	User    string       `json:"user,omitempty"`
	Token   string       `json:"token,omitempty"`   // the id of a token that User issued
	Subject string       `json:"subject,omitempty"` // and whom to
	Peer    string       `json:"peer,omitempty"`
	Right   record.Right `json:"right,omitempty"`
	Object  string       `json:"object,omitempty"` // as record.ParseObject reads it

	// Partition, From and To are set together. To is exclusive.
	Partition *int32 `json:"partition,omitempty"`
	From      *int64 `json:"from,omitempty"`
	To        *int64 `json:"to,omitempty"`
	Count     int64  `json:"count,omitempty"`  // of records
	Events    int64  `json:"events,omitempty"` // that the entry stands for, if more than one
	Reason    string `json:"reason,omitempty"`

	// Bundle and Revision are the policy and the catalog that were in force.
	Bundle   string `json:"bundle,omitempty"`
	Revision uint64 `json:"revision"`
	// Catalog marks the change that made Revision. Of a revision's entries only the last has it.
	Catalog bool `json:"catalog,omitempty"`

	// Heads are entries of other chains that this one vouches for, or that were trimmed.
	Heads []Head `json:"heads,omitempty"`
	// Audited, in a checkpoint, is the revision up to which every change has its entry.
	Audited uint64 `json:"audited,omitempty"`
	// Previous is the hash of the chain's last line, or in an export's last line, of all before it.
	Previous Hash `json:"prev,omitzero"`
	// Signature is the gateway's, over the line without it. It must stay the last field.
	Signature []byte `json:"sig,omitempty"`
}

// A Head names an entry, and by its hash all that came before in its chain.
type Head struct {
	Chain record.ID `json:"chain"`
	Seq   uint64    `json:"seq"`
	Hash  Hash      `json:"hash"`
}

// A Hash is the SHA-256 of a line, without its line ending. It is written in hexadecimal.
type Hash [sha256.Size]byte

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("a hash has 64 hexadecimal digits, not %d", len(text))
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// encode also escapes what JSON need not, but a terminal or a pager might obey.
func (e *Entry) encode() []byte {
	line, _ := json.Marshal(e) // it holds nothing that can fail
	if !bytes.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return line
	}
	var escaped []byte
	for _, r := range string(line) {
		if unicode.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// end is the time of the last event that the entry stands for.
func (e *Entry) end() time.Time {
	if e.Until.IsZero() {
		return e.Time
	}
	return e.Until
}
