package bundle

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainText drops a byte-order mark, and turns the UTF-16 that follows one into UTF-8.
func plainText(saved []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(saved, []byte("\ufeff")))
	if err != nil {
		return saved
	}
	return text
}
