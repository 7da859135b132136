package catalog

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/record"
)

// AdvertisementDomain is what the gateway's signature on an advertisement is good for.
const AdvertisementDomain = "advertisement"

const (
	advertisementVersion = 1

	maxDescription = 2048 // in bytes
	maxTags        = 32
	maxTag         = 128
)

// An Advertisement tells those who may discover a stream what it is.
type Advertisement struct {
	Owner       string   `json:"owner"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"` // sorted; each a word, or key=value
	// Schema is the format of the values, and a digest of the schema files if there are any.
	Schema    string    `json:"schema"`
	Issued    time.Time `json:"issued"`
	Expires   time.Time `json:"expires,omitzero"`
	Signature []byte    `json:"signature"`
}

// Statement is what the signature covers. It binds the advertisement to one stream.
func (a *Advertisement) Statement(name string, id record.ID) []byte {
	var expires int64
	if !a.Expires.IsZero() {
		expires = a.Expires.Unix()
	}
	b := append([]byte{advertisementVersion}, id[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(a.Issued.Unix()))
	b = binary.BigEndian.AppendUint64(b, uint64(expires))
	for _, text := range append([]string{name, a.Owner, a.Description, a.Schema}, a.Tags...) {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(text))), text...)
	}
	return b
}

// Check says why an advertisement cannot be stored. A stream need not have one.
func (a *Advertisement) Check() error {
	switch {
	case a == nil:
		return nil
	case len(a.Description) > maxDescription:
		return fmt.Errorf("the description has %d bytes, and the limit is %d", len(a.Description), maxDescription)
	case len(a.Tags) > maxTags:
		return fmt.Errorf("%d tags are over the limit of %d", len(a.Tags), maxTags)
	}
	for _, tag := range a.Tags {
		key, _, _ := strings.Cut(tag, "=")
		if key == "" || len(tag) > maxTag || !utf8.ValidString(tag) || strings.ContainsFunc(tag, unprintable) || strings.ContainsAny(tag, "*,") {
			return fmt.Errorf("%.40q cannot be a tag\nhint: write a word or key=value, of at most %d bytes and without * or a comma", tag, maxTag)
		}
	}
	return nil
}
