package payload

import (
	"bytes"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

// A Mask hides one field wherever the value has it.
type Mask struct {
	// Path names the field from the top, in any case, and is not empty. An array on
	// the way stands for each of its elements.
	Path []string
	// Each masks every element of the field, if it is an array, and not the whole.
	Each bool
	Kind MaskKind
	Keep int // how many characters KeepLast keeps
}

// A MaskKind is a way to hide a field. Of two masks on one field, the kind that
// comes first here is used.
type MaskKind uint8

// The kinds of mask.
const (
	Remove MaskKind = iota
	Null
	Redact
	Hash
	KeepLast
)

// redacted has one length, so that it tells nothing of what it replaces.
const redacted = "***"

func (m *Mask) stricterThan(other *Mask) bool {
	return other == nil || m.Kind < other.Kind || m.Kind == other.Kind && m.Keep < other.Keep
}

// plan says what becomes of the value at n: a mask replaces it, or masks go on beneath it.
func (n *node) plan(isArray bool) (replacement *Mask, beneath *node) {
	if n == nil {
		return nil, nil
	}
	replacement = n.mask
	// A field that should be an array and is not counts as its only element.
	if n.each != nil && !isArray && n.each.mask.stricterThan(replacement) {
		replacement = n.each.mask
	}
	if replacement != nil {
		return replacement, nil
	}
	return nil, n
}

func (n *node) removes(isArray bool) bool {
	replacement, _ := n.plan(isArray)
	return replacement != nil && replacement.Kind == Remove
}

// Masked returns the value of a successful Scan with its masks applied. Every
// other byte is as it was.
func (s *Scanner) Masked() ([]byte, error) {
	switch {
	case s.err != nil:
		return nil, s.err
	case s.maskErr != nil:
		return nil, s.maskErr
	case s.copied == 0:
		return s.doc, nil
	}
	s.cut(len(s.doc), len(s.doc))
	return s.out, nil
}

// cut leaves doc[from:to] out of the masked form.
func (s *Scanner) cut(from, to int) {
	s.out, s.copied = append(s.out, s.doc[s.copied:from]...), to
}

// replace masks the value that began at start and has just been scanned.
func (s *Scanner) replace(m *Mask, kind expr.Kind, start int) {
	raw := s.doc[start:s.at]
	s.cut(start, s.at)
	switch {
	case m.Kind == Null, m.Kind == KeepLast && kind == expr.Null:
		s.out = append(s.out, "null"...)
	case m.Kind == Redact:
		s.out = appendRedacted(s.out, nil)
	case m.Kind == KeepLast && kind == expr.Number:
		s.out = appendRedacted(s.out, tail(raw, m.Keep))
	case m.Kind == KeepLast && kind == expr.String:
		s.name = appendUnquoted(s.name[:0], raw)
		s.out = appendRedacted(s.out, tail(s.name, m.Keep))
	default:
		s.maskErr = ErrCannotMask
	}
}

// refuseEmbedded looks at a string that stands where a mask expects an object. If
// the string is itself JSON, the field may be in it, out of the mask's reach.
func (s *Scanner) refuseEmbedded(quoted []byte) {
	s.name = appendUnquoted(s.name[:0], quoted)
	if inner := bytes.TrimLeft(s.name, " \t\r\n\"\\["); len(inner) > 0 && inner[0] == '{' {
		s.maskErr = ErrCannotMask
	}
}

// tail returns the last n characters of text, or none if that would be all of them.
func tail(text []byte, n int) []byte {
	at := len(text)
	for ; n > 0 && at > 0; n-- {
		_, size := utf8.DecodeLastRune(text[:at])
		at -= size
	}
	if at == 0 {
		return nil
	}
	return text[at:]
}

func appendRedacted(dst, kept []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, `"`+redacted...)
	for _, c := range kept {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
