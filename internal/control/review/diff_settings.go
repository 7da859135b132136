package review

import (
	"maps"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
)

// settings compares what guards a stream whatever policy says of its users.
func (c Comparison) settings() (changes []Change) {
	streams := c.After.Catalog().Streams
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		object, is, was := record.Stream.Named(name).String(), streams[name], c.Before.Catalog().Streams[name]
		note := func(what, before, after string, widens bool) {
			if before != after && chosen(c.Objects, object) {
				changes = append(changes, Change{Who: access.Anyone, Object: object, What: what, Before: before, After: after, Widens: widens})
			}
		}
		note("observe", strconv.FormatBool(was != nil && was.Observe), strconv.FormatBool(is.Observe), is.Observe)
		if was == nil {
			continue
		}
		if was.Label != is.Label {
			highest, err := c.After.Join(was.Label, is.Label)
			note("label", c.Before.LabelName(was.Label), c.After.LabelName(is.Label), err != nil || highest != is.Label)
		}
		note("seal", string(was.Seal), string(is.Seal), is.Seal == catalog.SealNone)
		signatures := map[bool]string{false: "optional", true: "required"}
		note("signatures", signatures[was.RequireSignatures], signatures[is.RequireSignatures], !is.RequireSignatures)
	}
	return changes
}
