package catalog

import "github.com/weirproxy/weir/internal/record"

// Waives reports whether the stream lets through a use of this right that policy
// denies. Observing covers what applications do, and only where the broker would
// show them the same records anyway.
func (s *Stream) Waives(right record.Right) bool {
	switch right {
	case record.Discover, record.Read, record.Insert, record.Update, record.Delete:
		return s.Observe && !s.EverProtected()
	}
	return false
}
