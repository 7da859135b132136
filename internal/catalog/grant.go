package catalog

import (
	"errors"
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
	// Passed says that the grant holds only while By may pass the right on.
	Passed bool `json:"passed,omitempty"`
	Terms
}

// Terms say when a grant holds, and whether its holder may pass it on.
type Terms struct {
	Passable bool `json:"passable,omitempty"`
	// Expires, unless it is zero, is the first moment at which the grant does not hold.
	Expires time.Time `json:"expires,omitzero"`
	Hours   *Hours    `json:"hours,omitempty"`
}

// Equal reports whether two grants would hold at the same times, and pass on alike.
func (t Terms) Equal(other Terms) bool {
	return t.Passable == other.Passable && t.Expires.Equal(other.Expires) && t.Hours.String() == other.Hours.String()
}

// lastYear keeps an expiry within what Rego can count in nanoseconds.
const lastYear = 2199

// CheckFor says why a right cannot be granted on these terms.
func (t Terms) CheckFor(right record.Right) error {
	switch {
	case t.Passable && right == record.Grant:
		return errors.New("grant cannot be passable: it lets its holder give any right outright\nhint: make the rights themselves passable")
	case !t.Expires.IsZero() && (t.Expires.Year() < 1970 || t.Expires.Year() > lastYear):
		return fmt.Errorf("a grant must expire between 1970 and %d\nhint: for one that lasts, give no expiry", lastYear)
	}
	return t.Hours.Check()
}

// Plain reports whether a grant was given outright, and always holds, for its holder alone.
func (g *Grant) Plain() bool { return !g.Passed && !g.Passable && g.Expires.IsZero() && g.Hours == nil }

// String words a grant for people, as in "read on stream:quotes to user:ann, passable".
func (g Grant) String() string {
	text := fmt.Sprintf("%s on %s to %s", g.Right, g.Object, g.To)
	if g.Passed {
		text += ", passed on by " + g.By
	}
	if terms := g.Words(); terms != "" {
		text += ", " + terms
	}
	return text
}

// Words is empty for no terms, and otherwise like "passable, until 2030-01-31T17:00:00Z".
func (t Terms) Words() string {
	var words []string
	if t.Passable {
		words = append(words, "passable")
	}
	if t.Hours != nil {
		words = append(words, "during "+t.Hours.String())
	}
	if !t.Expires.IsZero() {
		words = append(words, "until "+t.Expires.UTC().Format(time.RFC3339))
	}
	return strings.Join(words, ", ")
}

// Same reports whether two grants give the same thing to the same holder.
// A right that was passed on is another grant for each user who passed it.
func (g Grant) Same(other Grant) bool {
	return g.Right == other.Right && g.Object == other.Object && g.To == other.To &&
		g.Passed == other.Passed && (!g.Passed || g.By == other.By)
}

// Holds reports whether exactly this grant has been made.
func (s *State) Holds(g Grant) bool { return slices.ContainsFunc(s.Grants[g.To], g.Same) }

// HoldsOnTerms reports whether making this grant would change nothing.
func (s *State) HoldsOnTerms(g Grant) bool {
	return slices.ContainsFunc(s.Grants[g.To], func(held Grant) bool { return held.Same(g) && held.Equal(g.Terms) })
}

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
	if g.Passed && g.By == "" {
		return errors.New("a grant that was passed on must say by whom")
	}
	if err := g.CheckFor(g.Right); err != nil {
		return err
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
