package payload

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"strconv"
	"unicode/utf8"
)

// A Mask hides one field wherever the payload has it.
type Mask struct {
	// Path names the field from the top, in any case. An array on the way stands for
	// each of its elements. The empty path names the whole payload.
	Path []string
	// Each masks every element of the field, if it is an array, and not the whole.
	Each bool
	Kind MaskKind
	Keep int // how many characters KeepLast keeps
}

// A MaskKind is a way to hide a field. Of two masks on one field, the kind that
// comes first here is used.
type MaskKind uint8

// The kinds of mask. The first three tell nothing of the value, and so fit any type.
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

// AppendText appends what the mask makes of a string, as it does in a field of any
// format. Remove and Null make nothing of it. Hash redacts if there is no secret.
func (m Mask) AppendText(dst, text, secret []byte) []byte {
	return m.appendText(dst, text, secret, new(hasher))
}

func (m *Mask) appendText(dst, text, secret []byte, h *hasher) []byte {
	switch {
	case m.Kind <= Null:
		return dst
	case m.Kind == KeepLast:
		return append(append(dst, redacted...), tail(text, m.Keep)...)
	case m.Kind != Hash || len(secret) == 0:
		return append(dst, redacted...)
	case !isUUID(text):
		return hex.AppendEncode(dst, h.sum(secret, text)[:16])
	}
	// A UUID hashes to a UUID, since a schema may demand one.
	h.lowered = appendFolded(h.lowered[:0], text)
	sum := h.sum(secret, h.lowered)
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, sum = append(hex.AppendEncode(dst, sum[:size]), '-'), sum[size:]
	}
	return hex.AppendEncode(dst, sum[:6])
}

// maskText is appendText into working space, which the next call takes back.
func (s *Scanner) maskText(m *Mask, text []byte) []byte {
	s.masking = m.appendText(s.masking[:0], text, s.plan.secret, &s.hasher)
	return s.masking
}

// hashNumber gives a number for a number in canonical form: the first 63 bits of what its digits give.
func (s *Scanner) hashNumber(digits []byte) int64 {
	return int64(binary.BigEndian.Uint64(s.hasher.sum(s.plan.secret, digits)) >> 1)
}

// appendCanonical spells equal JSON numbers alike: an integer as its digits, unless
// they would be too many, and any other as significant digits and an exponent.
func appendCanonical(dst, number []byte) []byte {
	exponent := 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		exponent, _ = strconv.Atoi(string(number[at+1:])) // it was scanned, and is within the limits
		number = number[:at]
	}
	number, negative := bytes.CutPrefix(number, []byte("-"))
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	var room [MaxNumberLength]byte
	digits := bytes.TrimLeft(append(append(room[:0], whole...), fraction...), "0")
	significant := bytes.TrimRight(digits, "0")
	exponent += len(digits) - len(significant) - len(fraction)
	if len(significant) == 0 {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, significant...); exponent >= 0 && len(significant)+exponent <= MaxNumberLength {
		return appendZeros(dst, exponent)
	}
	return strconv.AppendInt(append(dst, 'e'), int64(exponent), 10)
}

// A hasher keeps HMAC's state from one field to the next.
type hasher struct {
	mac                     hash.Hash
	secret, digest, lowered []byte
}

func (h *hasher) sum(secret, text []byte) []byte {
	if h.mac == nil || !hmac.Equal(h.secret, secret) {
		h.mac, h.secret = hmac.New(sha256.New, secret), secret
	}
	h.mac.Reset()
	h.mac.Write(text)
	h.digest = h.mac.Sum(h.digest[:0])
	return h.digest
}

const nilUUID = "00000000-0000-0000-0000-000000000000"

func isUUID(text []byte) bool {
	if len(text) != len(nilUUID) {
		return false
	}
	for i, c := range text {
		if isHex := c-'0' <= 9 || lower(c)-'a' <= 5; nilUUID[i] == '-' && c != '-' || nilUUID[i] != '-' && !isHex {
			return false
		}
	}
	return true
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

// refuseEmbedded looks at a string that stands where a mask expects an object. If
// the string is itself JSON or XML, the field may be in it, out of the mask's reach.
func (s *Scanner) refuseEmbedded(text []byte) {
	if inner := bytes.TrimLeft(text, " \t\r\n\"\\[\ufeff"); len(inner) > 0 && (inner[0] == '{' || inner[0] == '<') {
		s.refuseMask()
	}
}
