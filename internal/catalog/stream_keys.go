package catalog

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// A Mirror says that a stream's topic is a copy of another site's sealed stream.
type Mirror struct {
	Site   string    `json:"site"` // as this site's config names it
	Stream record.ID `json:"stream"`
}

func (m *Mirror) String() string { return m.Site + ":" + m.Stream.String() }

// ParseMirror reads SITE:STREAM_ID.
func ParseMirror(text string) (*Mirror, error) {
	site, id, _ := strings.Cut(text, ":")
	m := &Mirror{Site: site}
	if site == "" || m.Stream.UnmarshalText([]byte(id)) != nil {
		return nil, fmt.Errorf("%.80q names no stream of another site\nhint: write SITE:ID, with the id that \"weir stream show\" prints there", text)
	}
	return m, nil
}

// SealedFor is the id that the stream's envelopes are bound to.
func (s *Stream) SealedFor() record.ID {
	if s.Mirror != nil {
		return s.Mirror.Stream
	}
	return s.ID
}

// A SubjectField says where a record names whom it is about.
type SubjectField struct {
	Header string // if it is set, the subject is this header's value
	InKey  bool
	Path   []string // into the key or value; empty for a whole key
}

const maxSubjectField = 255 // bytes

// ParseSubjectField reads "key", "key.PATH", "value.PATH", "header:NAME" or a bare PATH into the value.
func ParseSubjectField(text string) (SubjectField, error) {
	var f SubjectField
	name, isHeader := strings.CutPrefix(text, "header:")
	switch path := strings.Split(text, "."); {
	case len(text) > maxSubjectField:
	case isHeader && name != "" && !record.Reserved([]byte(name)):
		return SubjectField{Header: name}, nil
	case isHeader, slices.Contains(path, ""), strings.ContainsAny(text, "[]*$"), text == "value":
	case path[0] == "key", path[0] == "value":
		return SubjectField{InKey: path[0] == "key", Path: path[1:]}, nil
	default:
		return SubjectField{Path: path}, nil
	}
	return f, fmt.Errorf("%.80q cannot name a record's subject\nhint: write a field such as customer.id, or key, key.FIELD or header:NAME", text)
}

// checkSealing looks at the settings that only a sealed stream can have.
func checkSealing(stream *Stream) error {
	if stream.Subject != "" {
		if _, err := ParseSubjectField(stream.Subject); err != nil {
			return err
		}
	}
	switch sealed := stream.Seal != SealNone; {
	case stream.Label != "" && !sealed:
		return errors.New("a stream with a label must be sealed, or the broker could read it\nhint: add --seal record, or lower the label")
	case stream.Subject != "" && !sealed:
		return errors.New("a key for each subject needs a sealed stream\nhint: add --seal record, or --subject ''")
	case stream.SealKeys && !sealed:
		return errors.New("record keys can be sealed only on a sealed stream\nhint: add --seal record, or --seal-keys=false")
	case stream.Mirror != nil && (!sealed || len(stream.Unprotected) > 0):
		return errors.New("a mirror holds what another site sealed, so its sealing cannot be switched off")
	case stream.EndToEnd && (!sealed || !stream.RequireSignatures || stream.Mirror != nil || stream.Subject != "" || !reflect.ValueOf(stream.Payload).IsZero()):
		return errors.New("a stream that is sealed end to end is also sealed and signed, is no mirror, and has no format or subject that Weir could read")
	case stream.Compacted && stream.MixedKeys:
		return errors.New("the topic would hold both plain and sealed record keys, and compaction cannot tell that two such keys are the same\n" +
			"hint: create a new stream with --compacted and the --seal-keys that you want, and copy the records to it")
	}
	return nil
}
