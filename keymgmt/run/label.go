package run

import (
	"errors"

	"github.com/weirproxy/weir/internal/record"
)

// ErrBadLabel reports weir-label headers that disagree.
var ErrBadLabel = errors.New(`the header "weir-label" must say one thing only`)

// StatedLabel is the text of r's weir-label header, as its source wrote it and as
// a signature covers it. It is empty, and not nil, if the header is absent or null.
func StatedLabel(r *record.Record) ([]byte, error) {
	label, stated := []byte{}, false
	for name, value := range r.Headers.All() {
		if string(name) != record.HeaderLabel {
			continue
		}
		if stated && string(value) != string(label) {
			return nil, ErrBadLabel
		}
		if stated = true; value != nil {
			label = value
		}
	}
	return label, nil
}

// submitted returns the headers that are a source's to set.
func submitted(from record.Headers) (h record.Headers) {
	for name, value := range from.All() {
		if !record.Reserved(name) || string(name) == record.HeaderOp || string(name) == record.HeaderLabel {
			h.Encoded = record.AppendBytes(record.AppendBytes(h.Encoded, name), value)
			h.Count++
		}
	}
	return h
}
