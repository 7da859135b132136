package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on one user, role or stream.
const (
	maxNames   = 256 // in one list of roles or relays
	maxKeys    = 16
	maxPeriods = 256
)

// Check says why c makes no sense as the next change to s. Its errors name only
// what c itself names, so they can be shown to whoever asked for it.
func (s *State) Check(c Change) error { return s.CheckAll(c) }

// CheckAll checks the changes of one revision, each against the state that
// those before it leave.
func (s *State) CheckAll(changes ...Change) error {
	next, mayLoseAdmin := s, false
	for _, c := range changes {
		if err := next.check(c); err != nil {
			return err
		}
		touchesRoles := c.Grant == nil && c.Revoke == nil && c.PutStream == nil && c.DropStream == ""
		if mayLoseAdmin = mayLoseAdmin || touchesRoles; !mayLoseAdmin && len(changes) == 1 {
			return nil // nothing needs the next state, so spare the copy
		}
		if next == s {
			next = s.clone()
		}
		if err := next.apply(c); err != nil {
			return err
		}
	}
	if mayLoseAdmin && s.hasAdmin() && !next.hasAdmin() {
		return errors.New("that would leave no user with the admin role\nhint: first give it to another, with \"weir user alter NAME --add-role admin\"")
	}
	return nil
}

// Has reports whether an object exists. The catalog does not list groups or
// transactional ids, so it takes those on trust.
func (s *State) Has(o record.Object) bool {
	switch o.Kind {
	case record.Stream:
		return s.Streams[o.Name] != nil
	case record.User:
		return s.Users[o.Name] != nil
	case record.Role:
		return s.Roles[o.Name] != nil
	default:
		return true
	}
}

// Holds reports whether exactly this grant has been made.
func (s *State) Holds(g Grant) bool { return slices.ContainsFunc(s.Grants[g.To], g.Same) }

// NeedsObject reports whether the grant makes sense only while an object of
// exactly its name exists. Creating and attaching come before that.
func (g Grant) NeedsObject() bool {
	return !IsPattern(g.Object.Name) && g.Right != record.Create && g.Right != record.Attach
}

func (s *State) check(c Change) error {
	set := []bool{
		c.PutUser != nil, c.DropUser != "", c.PutRole != nil, c.DropRole != "",
		c.PutStream != nil, c.DropStream != "", c.Grant != nil, c.Revoke != nil,
	}
	if first := slices.Index(set, true); first < 0 || slices.Contains(set[first+1:], true) {
		return errors.New("a change must make exactly one edit")
	}
	switch {
	case c.PutUser != nil:
		return s.checkUser(c.PutUser)
	case c.DropUser != "":
		return s.checkDropUser(c.DropUser)
	case c.PutRole != nil:
		return s.checkRole(c.PutRole)
	case c.DropRole == AdminRole:
		return errors.New("the admin role is predefined, and cannot be dropped")
	case c.DropRole != "":
		return s.checkExists(record.Role.Named(c.DropRole))
	case c.PutStream != nil:
		return s.checkStream(c.PutStream)
	case c.DropStream != "":
		return s.checkExists(record.Stream.Named(c.DropStream))
	case c.Grant != nil:
		return s.checkGrant(*c.Grant)
	case !s.Holds(*c.Revoke):
		return fmt.Errorf("%q was never granted %q on %q", c.Revoke.To, c.Revoke.Right, c.Revoke.Object)
	}
	return nil
}

func (s *State) checkExists(o record.Object) error {
	if !s.Has(o) {
		return fmt.Errorf("there is no %s %.255q", o.Kind, o.Name)
	}
	return nil
}

func (s *State) checkList(kind record.Kind, names []string) error {
	if len(names) > maxNames {
		return fmt.Errorf("a list of %d %ss is over the limit of %d", len(names), kind, maxNames)
	}
	for i, name := range names {
		if err := s.checkExists(kind.Named(name)); err != nil {
			return err
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the %s %q is listed twice", kind, name)
		}
	}
	return nil
}

func (s *State) checkUser(u *User) error {
	if err := CheckName(record.User.Named(u.Name)); err != nil {
		return err
	}
	old := s.Users[u.Name]
	switch {
	case u.ID == record.ID{}:
		return fmt.Errorf("the user %q has no id", u.Name)
	case old != nil && old.ID != u.ID:
		return fmt.Errorf("the user %q exists already", u.Name)
	case slices.Contains(u.Relays, u.Name):
		return fmt.Errorf("%q needs no leave to submit its own runs, so it cannot be its own relay", u.Name)
	case len(u.Keys) > maxKeys:
		return fmt.Errorf("a user may have at most %d source keys", maxKeys)
	case len(u.DefaultRoles) > maxNames:
		return fmt.Errorf("a user may have at most %d default roles", maxNames)
	}
	if err := s.checkList(record.Role, u.Roles); err != nil {
		return err
	}
	if err := s.checkList(record.User, u.Relays); err != nil {
		return err
	}
	held := s.Reach(u.Roles...)
	for _, name := range u.DefaultRoles {
		// A default outlives the role that it names: see dropRole.
		if !slices.Contains(held, name) && (old == nil || !slices.Contains(old.DefaultRoles, name)) {
			return fmt.Errorf("%.255q cannot be a default role of %q, who does not hold it", name, u.Name)
		}
	}
	return checkProofs(u)
}

func checkProofs(u *User) error {
	for mechanism, c := range u.Credentials {
		if len(c.Salt) == 0 || c.Iterations <= 0 || len(c.StoredKey) == 0 || len(c.ServerKey) == 0 {
			return fmt.Errorf("the %q credential of %q is incomplete", mechanism, u.Name)
		}
	}
	for _, key := range u.Keys {
		if key.Scheme == "" || len(key.PublicKey) == 0 {
			return fmt.Errorf("a source key of %q is incomplete", u.Name)
		}
	}
	return nil
}

func (s *State) checkDropUser(name string) error {
	owned := 0
	for _, stream := range s.Streams {
		if stream.Owner == name {
			owned++
		}
	}
	if owned > 0 {
		return fmt.Errorf("%q still owns streams (%d)\nhint: drop them, or hand them over with \"weir stream alter NAME --owner USER\"", name, owned)
	}
	return s.checkExists(record.User.Named(name))
}

func (s *State) checkRole(r *Role) error {
	if err := CheckName(record.Role.Named(r.Name)); err != nil {
		return err
	}
	for _, junior := range r.Inherits {
		if junior == r.Name || slices.Contains(s.Reach(junior), r.Name) {
			return fmt.Errorf("%q cannot inherit %q: it would inherit from itself", r.Name, junior)
		}
	}
	return s.checkList(record.Role, r.Inherits)
}

func (s *State) checkStream(stream *Stream) error {
	if err := CheckName(record.Stream.Named(stream.Name)); err != nil {
		return err
	}
	old, twin := s.Streams[stream.Name], s.byTopicID[stream.TopicID]
	switch {
	case stream.ID == record.ID{}:
		return fmt.Errorf("the stream %q has no id", stream.Name)
	case twin != nil && twin.Name != stream.Name:
		return fmt.Errorf("the topic id of %q belongs to another stream", stream.Name)
	case stream.Seal != SealNone && stream.Seal != SealRecord:
		return fmt.Errorf(`%.40q is not a seal mode: choose "record" or "none"`, stream.Seal)
	case stream.OnInvalid != Halt && stream.OnInvalid != Skip:
		return fmt.Errorf(`%.40q is not an answer to an invalid record: choose "halt" or "skip"`, stream.OnInvalid)
	case stream.Observe && (stream.Protected() || stream.WasProtected):
		return errors.New("a stream that is or was sealed or signed cannot be observed, because observing lets denied reads through")
	case !stream.WasProtected && (stream.Protected() || old != nil && old.ID == stream.ID && old.WasProtected):
		return fmt.Errorf("the stream %q may hold envelopes, and must say so", stream.Name)
	}
	if err := checkPeriods(stream); err != nil {
		return err
	}
	return s.checkExists(record.User.Named(stream.Owner))
}

func checkPeriods(stream *Stream) error {
	periods := stream.Unprotected
	if len(periods) > maxPeriods {
		return fmt.Errorf("protection of %q has been switched off %d times, which is the limit", stream.Name, maxPeriods)
	}
	firstOpen := slices.IndexFunc(periods, Period.Open)
	switch {
	case firstOpen >= 0 && firstOpen != len(periods)-1:
		return fmt.Errorf("an unprotected period of %q begins before the one before it has ended", stream.Name)
	case firstOpen < 0 && !stream.Protected():
		return fmt.Errorf("the stream %q is unprotected, but has no open unprotected period", stream.Name)
	}
	return nil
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
