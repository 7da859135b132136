package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// A Grant gives a user or role one right on the objects that match a pattern.
type Grant struct {
	Right  record.Right  `json:"right"`
	Object record.Object `json:"object"`
	To     record.Object `json:"to"`
	By     string        `json:"by,omitempty"`
	At     time.Time     `json:"at,omitzero"`
}

// Same reports whether two grants give the same thing to the same holder.
func (g Grant) Same(other Grant) bool {
	return g.Right == other.Right && g.Object == other.Object && g.To == other.To
}

// Holds reports whether exactly this grant has been made.
func (s *State) Holds(g Grant) bool { return slices.ContainsFunc(s.Grants[g.To], g.Same) }

// NeedsObject reports whether the grant makes sense only while an object of
// exactly its name exists. Creating and attaching come before that.
func (g Grant) NeedsObject() bool {
	return !IsPattern(g.Object.Name) && g.Right != record.Create && g.Right != record.Attach
}

func (s *State) checkGrant(g Grant) error {
	if err := CheckRight(g.Right, g.Object); err != nil {
		return err
	}
	if g.To.Kind != record.User && g.To.Kind != record.Role {
		return fmt.Errorf("only a user or a role can hold a right, and %.80q is neither", g.To)
	}
	if g.NeedsObject() {
		if err := s.checkExists(g.Object); err != nil {
			return err
		}
	}
	return s.checkExists(g.To)
}

// CheckRight says why nobody could ever hold this right on this name or pattern.
func CheckRight(right record.Right, on record.Object) error {
	if err := CheckPattern(on); err != nil {
		return err
	}
	if slices.Contains(on.Kind.Rights(), right) {
		return nil
	}
	var fitting []string
	for _, r := range on.Kind.Rights() {
		fitting = append(fitting, string(r))
	}
	return fmt.Errorf("%.40q is not a right on a %s\nhint: choose from %s", right, on.Kind, strings.Join(fitting, ", "))
}
