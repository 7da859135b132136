package policies

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

// largeSite has 10,000 users with three of 1,000 roles each, 10,000 streams and 100,000
// grants. Of those, one in a hundred is on a pattern, and one in ten expires.
func largeSite(b *testing.B) *site {
	s := withRules(b, "")
	name := func(prefix string, i int) string { return fmt.Sprint(prefix, i) }
	var changes []catalog.Change
	for i := range 10_000 {
		changes = append(changes,
			catalog.Change{PutUser: &catalog.User{Name: name("u", i), Roles: []string{name("r", i%1000), name("r", (i+333)%1000), name("r", (i+666)%1000)}}},
			catalog.Change{PutStream: &catalog.Stream{Name: name("s", i), Owner: "exchange", Seal: catalog.SealRecord, OnInvalid: catalog.Halt}},
			catalog.Change{PutRole: &catalog.Role{Name: name("r", i%1000), Inherits: []string{name("r", i%1000/10)}}})
	}
	for i := range 100_000 {
		g := grant(record.Read, record.Stream.Named(name("s", i%10_000)), record.Role.Named(name("r", i/100)))
		if i%100 == 99 {
			g.Object.Name += ".*"
		} else if i%10 == 1 {
			g.Expires = s.now.Add(time.Hour)
		}
		changes = append(changes, catalog.Change{Grant: g})
	}
	source, passed := grant(record.Read, quotes, record.User.Named("u1")), grant(record.Read, quotes, record.User.Named("u567"))
	source.Passable, passed.Passed, passed.By = true, true, "u1"
	s.change(append(changes, catalog.Change{Grant: source}, catalog.Change{Grant: passed})...)
	return s
}

func BenchmarkAllow(b *testing.B) {
	s, p := largeSite(b), user("u567")
	for _, c := range []struct {
		name, stream    string
		cached, allowed bool
	}{
		{"cached=true", "s6700", true, true},
		{"cached=true/expiring", "s6701", true, true},
		{"cached=false", "s6700", false, true},
		{"cached=false/expiring", "s6701", false, true},
		{"cached=false/passed", "quotes", false, true},
		{"cached=false/denied", "s9999", false, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			if c.cached {
				start, elapsed := s.now, time.Now() // it costs what the real clock does
				s.cfg.Now = func() time.Time { return start.Add(time.Since(elapsed)) }
				s.revision().memos[decisions] = newMemo[record.Decision](s.cfg.Now)
			}
			s.Allow(p, record.Read, record.Stream.Named(c.stream))
			for b.Loop() {
				if !c.cached {
					s.revision().memos[decisions] = newMemo[record.Decision](s.cfg.Now)
				}
				if s.Allow(p, record.Read, record.Stream.Named(c.stream)).Allowed != c.allowed {
					b.Fatal("the wrong answer")
				}
			}
		})
	}
}

// BenchmarkRoles is what a session adds, once, to its login or to its first decision
// after a user or role has changed.
func BenchmarkRoles(b *testing.B) {
	s, p := largeSite(b), user("u567")
	b.ReportAllocs()
	for b.Loop() {
		r := s.revision()
		r.sessions = newMemo[query.Session](s.cfg.Now)
		if _, err := s.session(r, p); err != nil {
			b.Fatal(err)
		}
	}
}
