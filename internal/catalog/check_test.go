package catalog

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

func user(name string, roles ...string) Change {
	return Change{PutUser: &User{Name: name, ID: record.ID{1}, Roles: roles}}
}

func role(name string, inherits ...string) Change {
	return Change{PutRole: &Role{Name: name, Inherits: inherits}}
}

func stream(name string, edits ...func(*Stream)) Change {
	s := &Stream{Name: name, ID: record.ID{2}, Owner: "olga", Seal: SealRecord, OnInvalid: Halt, WasProtected: true}
	for _, edit := range edits {
		edit(s)
	}
	return Change{PutStream: s}
}

func grant(right record.Right, on, to record.Object) Change {
	return Change{Grant: &Grant{Right: right, Object: on, To: to}}
}

var (
	quotes = record.Stream.Named("quotes")
	bob    = record.User.Named("bob")
)

// populated has one admin, who is that only through the role "ops".
func populated(t *testing.T) *State {
	t.Helper()
	changes := []Change{
		role("ops", AdminRole), role("junior"), role("senior", "junior"),
		user("root", "ops"), user("olga"), user("bob", "senior"),
		stream("quotes", func(s *Stream) { s.TopicID = record.ID{9} }), grant(record.Read, quotes, bob),
	}
	if err := Empty().CheckAll(changes...); err != nil {
		t.Fatal(err)
	}
	return apply(t, Empty(), changes...)
}

func apply(t *testing.T, s *State, changes ...Change) *State {
	t.Helper()
	next, err := s.Apply(changes...)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestSenselessChangesAreRefusedWithTheReason(t *testing.T) {
	unprotected := func(s *Stream) { s.Seal, s.Unprotected = SealNone, []Period{{}} }
	withUser := func(edit func(*User)) Change {
		c := user("bob", "senior")
		edit(c.PutUser)
		return c
	}
	state := populated(t)
	for _, c := range []struct {
		change Change
		want   string
	}{
		{Change{}, "exactly one edit"},
		{Change{DropUser: "bob", DropRole: "junior"}, "exactly one edit"},

		{user(""), "it is empty"},
		{user("a*"), "* is for patterns"},
		{user("a\x1b[2J"), "does not print"},
		{user("a\u202eb"), "does not print"},
		{user("a\xff"), "does not print"},
		{user("-rf"), "begins with a dash"},
		{user("bob "), "ends with a space"},
		{user(".."), "meaning in paths"},
		{user(strings.Repeat("a", 256)), "the limit is 255"},
		{user("bob", "nobody"), `no role "nobody"`},
		{user("bob", "junior", "junior"), "listed twice"},
		{withUser(func(u *User) { u.ID = record.ID{7} }), "exists already"},
		{withUser(func(u *User) { u.ID = record.ID{} }), "has no id"},
		{withUser(func(u *User) { u.DefaultRoles = []string{"ops"} }), "does not hold it"},
		{withUser(func(u *User) { u.Relays = []string{"eve"} }), `no user "eve"`},
		{withUser(func(u *User) { u.Relays = []string{"bob"} }), "its own relay"},
		{withUser(func(u *User) { u.Keys = make([]SourceKey, 17) }), "at most 16"},
		{withUser(func(u *User) { u.Credentials = map[string]Credential{"SCRAM-SHA-256": {}} }), "incomplete"},
		{Change{DropUser: "eve"}, `no user "eve"`},
		{Change{DropUser: "olga"}, "still owns streams"},

		{Change{DropUser: "root"}, "no user with the admin role"},
		{user("root"), "no user with the admin role"},
		{role("ops"), "no user with the admin role"},
		{Change{DropRole: "ops"}, "no user with the admin role"},
		{Change{DropRole: AdminRole}, "predefined"},
		{role("a+b"), "only ASCII letters"},
		{role("self", "self"), "inherit from itself"},
		{role("junior", "senior"), "inherit from itself"},
		{role("new", "nobody"), `no role "nobody"`},

		{stream("__weir_keys"), "reserved"},
		{stream("._weir.keys"), "reserved"},
		{stream("__consumer_offsets"), "reserved"},
		{stream("a b"), "only ASCII letters"},
		{stream("a*"), "* is for patterns"},
		{stream(strings.Repeat("a", 250)), "the limit is 249"},
		{stream("a", func(s *Stream) { s.Owner = "eve" }), `no user "eve"`},
		{stream("a", func(s *Stream) { s.TopicID = record.ID{9} }), "another stream"},
		{stream("a", func(s *Stream) { s.Seal = "page" }), "not a seal mode"},
		{stream("a", func(s *Stream) { s.OnInvalid = "" }), "invalid record"},
		{stream("a", func(s *Stream) { s.Observe = true }), "cannot be observed"},
		{stream("a", unprotected, func(s *Stream) { s.Observe = true }), "cannot be observed"},
		{stream("quotes", unprotected, func(s *Stream) { s.WasProtected = false }), "may hold envelopes"},
		{stream("a", func(s *Stream) { s.Seal = SealNone }), "no open unprotected period"},
		{stream("a", func(s *Stream) { s.Unprotected = []Period{{}, {}} }), "before the one before it"},
		{Change{DropStream: "a"}, `no stream "a"`},

		{grant(record.Use, quotes, bob), `"use" is not a right on a stream`},
		{grant(record.Read, record.Stream.Named("qoutes"), bob), `no stream "qoutes"`},
		{grant(record.Read, record.Stream.Named("__weir_*"), bob), "reserved"},
		{grant(record.Read, record.Stream.Named(strings.Repeat("a*", 9)), bob), "more than 8 wildcards"},
		{grant(record.Adjust, record.Cluster.Named("other"), bob), "one cluster"},
		{grant(record.Read, record.Object{Kind: "topic", Name: "a"}, bob), "not a kind"},
		{grant(record.Read, quotes, record.User.Named("eve")), `no user "eve"`},
		{grant(record.Read, quotes, record.Group.Named("g")), "only a user or a role"},
		{Change{Revoke: &Grant{Right: record.Insert, Object: quotes, To: bob}}, "never granted"},
	} {
		if err := state.Check(c.change); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestSensibleChangesPass(t *testing.T) {
	state := populated(t)
	for i, c := range []Change{
		user("CN=Zoë Ng,OU=Ops"), user("oidc:zoe@example.com"), user("root", AdminRole),
		{DropUser: "bob"}, {DropRole: "junior"}, {DropStream: "quotes"},
		grant(record.Create, record.Stream.Named("later"), bob),
		grant(record.Read, record.Stream.Named("later.*"), record.Role.Named("junior")),
		grant(record.Use, record.Group.Named("any name"), bob),
		{Revoke: &Grant{Right: record.Read, Object: quotes, To: bob}},
	} {
		if err := state.Check(c); err != nil {
			t.Errorf("change %d: %v", i, err)
		}
	}
}

func TestOneRevisionCanReplaceTheLastAdminAndCheckingChangesNothing(t *testing.T) {
	state := populated(t)
	if err := state.CheckAll(Change{DropUser: "root"}, user("heir", AdminRole)); err != nil {
		t.Error(err)
	}
	if state.Users["root"] == nil || state.Users["heir"] != nil {
		t.Errorf("checking changed the users to %v", state.Users)
	}
}

func TestUserCanStillBeEditedAfterItsDefaultRoleIsDropped(t *testing.T) {
	c := user("bob", "junior", "senior")
	c.PutUser.DefaultRoles = []string{"junior"}
	state := apply(t, populated(t), c, Change{DropRole: "junior"})
	if got := state.Users["bob"].DefaultRoles; len(got) != 1 {
		t.Errorf("the default roles are %q, which would activate every role", got)
	}
	if err := state.Check(Change{PutUser: state.Users["bob"]}); err != nil {
		t.Error(err)
	}
}

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	for _, seed := range [][2]string{{"a*", "a"}, {"a*a", "a"}, {"*a*b", "ba"}, {"a.*", "a.b*"}, {"a.b", "a.*"}, {"**", ""}, {"a*b*b", "ab"}, {"a", "ab"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if CheckPattern(record.Group.Named(pattern)) != nil || name != "" && CheckPattern(record.Group.Named(name)) != nil {
			return
		}
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
		if Match(pattern, name) != want {
			t.Errorf("Match(%q, %q) is not %t", pattern, name, want)
		}
	})
}

func FuzzWhatNamesAThingIsRefusedOrReadsBack(f *testing.F) {
	for _, text := range []string{"stream:a.*", "cluster", "east:0f5c3a9e7b1d4c62a8e0f1b2c3d4e5f6", "key.id", "header:x", "customer.id"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if object, err := record.ParseObject(text); err == nil {
			if again, err := record.ParseObject(object.String()); err != nil || again != object {
				t.Errorf("%q is the object %v, and then %v, %v", text, object, again, err)
			}
		}
		if mirror, err := ParseMirror(text); err == nil && !strings.EqualFold(mirror.String(), text) {
			t.Errorf("%q is the mirror %v", text, mirror)
		}
		if field, err := ParseSubjectField(text); err == nil {
			if !strings.HasSuffix(text, field.Header+strings.Join(field.Path, ".")) || field.Header == "" && !field.InKey && len(field.Path) == 0 {
				t.Errorf("%q is the field %+v", text, field)
			}
		}
	})
}
