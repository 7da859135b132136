package review

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
)

// A sight is what one session sees of a stream.
type sight struct {
	*access.Sight
	roles []string // that the session chose
}

// compareSessions takes each session by itself: all rows with a mask, and a few rows
// without, do not add up to all rows without. Neither list is empty.
func compareSessions(right record.Right, before, after []sight) (changes []Change) {
	add := func(was, is sight) {
		known := slices.ContainsFunc(before, func(earlier sight) bool {
			return !slices.ContainsFunc(compareSights(right, earlier, is), func(c Change) bool { return c.Widens })
		})
		for _, c := range compareSights(right, was, is) {
			if (!c.Widens || !known) && !slices.Contains(changes, c) {
				changes = append(changes, c)
			}
		}
	}
	for _, is := range after {
		add(counterpart(before, is), is)
	}
	for _, was := range before {
		if is := counterpart(after, was); !slices.Equal(is.roles, was.roles) {
			add(was, is)
		}
	}
	return changes
}

// counterpart is the session with the same roles, or else the first.
func counterpart(sights []sight, of sight) sight {
	return sights[max(0, slices.IndexFunc(sights, func(s sight) bool { return slices.Equal(s.roles, of.roles) }))]
}

func compareSights(right record.Right, before, after sight) (changes []Change) {
	note := func(what, was, is string, widens bool) {
		if was != is {
			changes = append(changes, Change{What: string(right) + " " + what, Before: was, After: is, Widens: widens})
		}
	}
	note("rows", before.Rows.String(), after.Rows.String(), !after.Rows.Within(before.Rows))
	note("masks", listed(before.Masks), listed(after.Masks), unmasks(before.Masks, after.Masks))
	note("labels", listed(before.Labels), listed(after.Labels), len(without(before.Labels, after.Labels)) > 0)
	if !before.Rows.PassesAll() && !after.Rows.PassesAll() {
		shown := map[bool]string{false: "concealed", true: "revealed"}
		note("hidden keys", shown[before.HiddenKeys], shown[after.HiddenKeys], after.HiddenKeys)
	}
	return changes
}

var maskedField = regexp.MustCompile(`"field": "(?:[^"\\]|\\.)*"`)

// unmasks reports whether the later masks may show something that the earlier did not.
func unmasks(before, after []string) bool {
	for _, added := range without(after, before) {
		if slices.ContainsFunc(before, func(old string) bool {
			// A second list of the only fields to show may add to the first. A hash replaces
			// the last characters, and tells which whole values are equal.
			return strings.Contains(old, `"only"`) && strings.Contains(added, `"only"`) ||
				strings.Contains(old, `"keep_last"`) && strings.Contains(added, `"hash"`) && maskedField.FindString(old) == maskedField.FindString(added)
		}) {
			return true
		}
	}
	return len(without(before, after)) > 0
}

func listed(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, "; ")
}
