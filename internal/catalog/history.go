package catalog

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on a history's settings.
const (
	maxGroups      = 16
	maxGroupFields = 256
	leastSpan      = time.Second
	longestSpan    = 24 * time.Hour
)

// A History says that every replica keeps a stream's events on its own disks.
type History struct {
	// ID tells it from an earlier history of the same stream.
	ID record.ID `json:"id"`
	// Time declares the field that orders events in time, as in "ts TIMESTAMP". Empty means their timestamps.
	Time string `json:"time,omitempty"`
	// Retain is 0 to keep events for good.
	Retain time.Duration `json:"retain,omitempty"`
	// Span is the time that a block covers, and so the longest that an event waits for one.
	Span time.Duration `json:"span"`
	// Groups name the fields that are stored apart from the others.
	Groups map[string][]string `json:"groups,omitempty"`
	// PurgedBefore is the time before which events are deleted.
	PurgedBefore time.Time `json:"purged_before,omitzero"`
}

// FoldField is equal for all the spellings that some reader or mask takes for one field.
func FoldField(name string) string {
	return strings.ToLower(strings.ToUpper(strings.TrimLeft(name, "@")))
}

// HasPlainFields reports whether the stream's values are JSON objects whose members are its fields.
func (s *Stream) HasPlainFields() bool { return s.Payload.Values() == JSON && s.Payload.Envelope == "" }

func checkHistory(stream *Stream) error {
	switch h := stream.History; {
	case h == nil:
		return nil
	case stream.View != nil:
		return fmt.Errorf("a view stores no records, and so has no history\nhint: keep that of %q, which the view then reads", stream.View.On)
	case stream.EndToEnd:
		return errors.New("a stream that is sealed end to end has no history, since Weir cannot read it")
	case stream.Mirror != nil:
		return errors.New("a mirror has no history of its own\nhint: keep it at the stream's own site")
	case stream.Subject != "":
		return errors.New("a stream cannot have both a history and a key for each subject, since a block has one key")
	case h.Retain < 0 || h.Span < leastSpan || h.Span > longestSpan:
		return fmt.Errorf("a history's span is from %v to %v, and its retention is not negative", leastSpan, longestSpan)
	case len(h.Groups) > 0 && !stream.HasPlainFields():
		return errors.New("only the fields of plain JSON can be grouped; a history keeps other values whole")
	}
	return checkGroups(stream.History.Groups)
}

func checkGroups(groups map[string][]string) error {
	seen := map[string]bool{}
	for name, fields := range groups {
		if name == "" || len(name) > maxName || strings.ContainsFunc(name, unprintable) || len(fields) == 0 {
			return fmt.Errorf("a group has a name of at most %d bytes and some fields, as in pii=name,email", maxName)
		}
		for _, field := range fields {
			if field == "" || len(field) > maxName || seen[FoldField(field)] {
				return fmt.Errorf("the field %.80q is empty, too long, or in a group twice", field)
			}
			seen[FoldField(field)] = true
		}
	}
	if len(groups) > maxGroups || len(seen) > maxGroupFields {
		return fmt.Errorf("a history has at most %d groups, with %d fields in all", maxGroups, maxGroupFields)
	}
	return nil
}

// CheckDrop says why the stream cannot be dropped or detached. Deleting its history takes another right.
func (s *Stream) CheckDrop() error {
	if s != nil && s.History != nil {
		return fmt.Errorf("%q has a history, which would be deleted with it\nhint: first run \"weir history drop %[1]s\"", s.Name)
	}
	return nil
}
