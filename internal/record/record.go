// Package record holds the words that every other package shares: records and
// their operations, labels, principals, rights, events and logs.
package record

import (
	"bytes"
	"iter"
)

// A Record is one event of a stream. A nil key or value is Kafka's null, which
// differs from empty. The slices usually point into a batch and last only as
// long as it does.
type Record struct {
	Offset    int64
	Timestamp int64 // Unix milliseconds
	Key       []byte
	Value     []byte
	Headers   Headers
}

// A Row is a record in the clear, with what Weir knows of it. Rules read it as
// input.record, and masks and views edit it in place.
type Row struct {
	Record
	Op     Op
	Source []byte // nil if Weir cannot say who wrote it
	Label  Label
}

// Header names that begin with ReservedPrefix, in any case, belong to Weir.
const (
	ReservedPrefix = "weir-"

	HeaderOp              = "weir-op"              // insert, update or delete
	HeaderLabel           = "weir-label"           // from a source: the least label that the record may get; to subscribers: its label
	HeaderSource          = "weir-source"          // to subscribers: who wrote the record
	HeaderUnauthenticated = "weir-unauthenticated" // to subscribers: Weir cannot say who did
	HeaderSession         = "weir-session"         // from signers: the session header
	HeaderRun             = "weir-run"             // from signers: the run's signature
	HeaderSeal            = "weir-seal"            // at the broker: an envelope that is not the value
)

// Reserved reports whether a header name belongs to Weir. Case is ignored,
// because subscribers that bridge to HTTP ignore it.
func Reserved(name []byte) bool {
	return len(name) >= len(ReservedPrefix) && name[4] == '-' &&
		bytes.EqualFold(name[:4], []byte(ReservedPrefix[:4]))
}

// Headers are a record's headers in Kafka's own encoding, so that they move
// between batches without being taken apart. Names may repeat, and keep their
// order.
type Headers struct {
	Count   int
	Encoded []byte
}

// All yields each header's name and value. A nil value is null.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := h.Encoded; len(rest) > 0; {
			name, after, _ := CutBytes(rest)
			value, after, ok := CutBytes(after)
			if !ok || !yield(name, value) {
				return
			}
			rest = after
		}
	}
}

// Valid reports whether Encoded holds exactly Count well-formed headers.
func (h Headers) Valid() bool {
	rest := h.Encoded
	for range h.Count {
		name, after, _ := CutBytes(rest)
		_, after, ok := CutBytes(after)
		if !ok || name == nil {
			return false
		}
		rest = after
	}
	return h.Count >= 0 && len(rest) == 0
}

// HasReserved reports whether any header belongs to Weir.
func (h Headers) HasReserved() bool {
	for name := range h.All() {
		if Reserved(name) {
			return true
		}
	}
	return false
}

// Reset empties h and keeps its memory.
func (h *Headers) Reset() { h.Count, h.Encoded = 0, h.Encoded[:0] }

// Add appends one header.
func (h *Headers) Add(name string, value []byte) {
	h.Encoded = append(AppendVarint(h.Encoded, int64(len(name))), name...)
	h.Encoded = AppendBytes(h.Encoded, value)
	h.Count++
}

// AddApplication appends those headers of from that do not belong to Weir.
func (h *Headers) AddApplication(from Headers) {
	for name, value := range from.All() {
		if !Reserved(name) {
			h.Encoded = AppendBytes(AppendBytes(h.Encoded, name), value)
			h.Count++
		}
	}
}

// AddSubmitted is AddApplication, but keeps weir-op: the one header of Weir's
// that is the writer's to set.
func (h *Headers) AddSubmitted(from Headers) {
	for name, value := range from.All() {
		if !Reserved(name) || string(name) == HeaderOp {
			h.Encoded = AppendBytes(AppendBytes(h.Encoded, name), value)
			h.Count++
		}
	}
}

// AppendList appends the count and, unless that is 0, the headers as one field.
func (h Headers) AppendList(dst []byte) []byte {
	if h.Count == 0 {
		return append(dst, 0)
	}
	return AppendBytes(AppendVarint(dst, int64(h.Count)), h.Encoded)
}

// CutList undoes AppendList. When src is malformed, rest is empty.
func (h *Headers) CutList(src []byte) (rest []byte, ok bool) {
	count, at := Varint(src, 0)
	if h.Count, h.Encoded = int(count), nil; count != 0 {
		length, next := Varint(src, at)
		h.Encoded, at = Field(src, length, next)
	}
	if at > len(src) || count != 0 && !h.Valid() {
		return nil, false
	}
	return src[at:], true
}
