package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// A View defines a stream as part of another, its base.
type View struct {
	// On names the base, and Base is its id: a stream made again under that name is another.
	On   string    `json:"on"`
	Base record.ID `json:"base,omitzero"`
	// Pattern names the ViewPattern that keeps this view, if one does.
	Pattern string `json:"pattern,omitempty"`
	Selection
}

// A Selection says which rows and fields a view has. A row must meet every condition
// that is set. They are kept as they were written, and compiled where they are used.
type Selection struct {
	Where      string            `json:"where,omitempty"` // a SQL condition
	Match      []string          `json:"match,omitempty"` // tag=value, with wildcards
	Regex      string            `json:"regex,omitempty"`
	XPath      string            `json:"xpath,omitempty"`
	Namespaces map[string]string `json:"namespaces,omitempty"` // XPath's prefixes
	Select     string            `json:"select,omitempty"`     // a SQL projection
	// MatchesOnly leaves out the tombstones that tell of a row which has left the view.
	MatchesOnly bool `json:"matches_only,omitempty"`
}

// Equal reports whether two selections are written alike.
func (s *Selection) Equal(other *Selection) bool {
	return s.Where == other.Where && slices.Equal(s.Match, other.Match) && s.Regex == other.Regex && s.XPath == other.XPath &&
		maps.Equal(s.Namespaces, other.Namespaces) && s.Select == other.Select && s.MatchesOnly == other.MatchesOnly
}

// Base returns the stream whose topic holds a stream's records: itself, unless it is a
// view. It is nil for a view whose base is gone.
func (s *State) Base(stream *Stream) *Stream {
	if stream == nil || stream.View == nil {
		return stream
	}
	if base := s.Streams[stream.View.On]; base != nil && base.ID == stream.View.Base {
		return base
	}
	return nil
}

// ViewsOn lists the views of a stream, in no order.
func (s *State) ViewsOn(base *Stream) (views []*Stream) {
	for _, stream := range s.Streams {
		if stream.View != nil && stream.View.Base == base.ID {
			views = append(views, stream)
		}
	}
	return views
}

func (s *State) checkView(stream *Stream) error {
	if err := stream.Advertisement.Check(); err != nil {
		return err
	}
	old := s.Streams[stream.Name]
	if old != nil && old.ID != stream.ID {
		old = nil
	}
	if old != nil && ((old.View == nil) != (stream.View == nil) || old.View != nil && old.View.Base != stream.View.Base) {
		return fmt.Errorf("%q cannot change where its records come from, because groups hold offsets into them", stream.Name)
	}
	if stream.View == nil {
		return nil
	}
	bare := Stream{
		Name: stream.Name, ID: stream.ID, TopicID: stream.TopicID, Owner: stream.Owner, Created: stream.Created,
		Seal: SealNone, OnInvalid: Halt, Unprotected: stream.Unprotected, Advertisement: stream.Advertisement, View: stream.View,
	}
	switch base := s.Streams[stream.View.On]; {
	case !stream.Equal(&bare):
		return fmt.Errorf("%q is a view, and has no settings but its owner and its advertisement\nhint: alter %q, which holds the records", stream.Name, stream.View.On)
	case old != nil:
		return nil
	case base == nil || base.ID != stream.View.Base:
		return fmt.Errorf("there is no stream %.255q", stream.View.On)
	case base.View != nil:
		return errors.New("a view cannot stand on another view\nhint: make it on that view's stream, and join the two conditions with AND")
	}
	return nil
}
