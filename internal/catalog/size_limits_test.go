package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

func TestEachSizeIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	state := populated(t)
	var names []string
	var holders []Change
	for i := range 257 {
		names = append(names, fmt.Sprint("n", i))
		holders = append(holders, role(names[i]), user(names[i]))
	}
	state = apply(t, state, holders...)
	withUser := func(edit func(*User)) error {
		c := user("bob")
		edit(c.PutUser)
		return state.Check(c)
	}
	withKeys := func(n int, expires time.Time) error {
		return withUser(func(u *User) {
			u.Keys = slices.Repeat([]SourceKey{{Scheme: "ed25519", PublicKey: []byte{1}, Expires: expires}}, n)
		})
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	token := func(edit func(*Token)) Change {
		token := &Token{
			ID: record.NewID(), Subject: "partner", Issuer: "bob", IssuerID: record.ID{1},
			Scope: []record.Permit{{Right: record.Read, Object: quotes}}, Issued: now, Expires: now.Add(time.Hour),
		}
		edit(token)
		return Change{PutToken: token}
	}
	for _, c := range []struct {
		what  string
		limit int
		want  string
		try   func(n int) error
	}{
		{"a stream's name", 249, "limit is 249", func(n int) error { return state.Check(stream(x(n))) }},
		{"a role's name", 255, "limit is 255", func(n int) error { return state.Check(role(x(n))) }},
		{"a user's name", 255, "limit is 255", func(n int) error { return state.Check(user(x(n))) }},
		{"a group's name", 1024, "limit is 1024", func(n int) error { return state.Check(grant(record.Use, record.Group.Named(x(n)), bob)) }},
		{"a transactional id", 1024, "limit is 1024", func(n int) error { return state.Check(grant(record.Use, record.Transaction.Named(x(n)), bob)) }},
		{"wildcards", 8, "8 wildcards", func(n int) error { return CheckPattern(record.Stream.Named(strings.Repeat("a*", n))) }},
		{"a user's roles", 256, "limit of 256", func(n int) error { return state.Check(user("bob", names[:n]...)) }},
		{"inherited roles", 256, "limit of 256", func(n int) error { return state.Check(role("heir", names[:n]...)) }},
		{"relays", 256, "limit of 256", func(n int) error { return withUser(func(u *User) { u.Relays = names[:n] }) }},
		{"keys with no end", 16, "at most 16", func(n int) error { return withKeys(n, time.Time{}) }},
		{"keys", 1024, "at most 1024", func(n int) error { return withKeys(n, now) }},
		{"unprotected periods", 256, "off 256 times", func(n int) error {
			return state.Check(stream("a", func(s *Stream) { s.Unprotected = slices.Repeat([]Period{{To: []int64{1}}}, n) }))
		}},
		{"a subject's field", 255, "cannot name", func(n int) error {
			_, err := ParseSubjectField(x(n))
			return err
		}},
		{"a token's days", 366, "366 days", func(n int) error { return state.Check(token(func(t *Token) { t.Expires = now.AddDate(0, 0, n) })) }},
		{"what a token lacks of a second", 0, "from 1 second", func(n int) error {
			return state.Check(token(func(t *Token) { t.Expires = now.Add(time.Second - time.Duration(n)) }))
		}},
		{"a token's rights", 64, "to 64 rights", func(n int) error { return state.Check(token(func(t *Token) { t.Scope = slices.Repeat(t.Scope, n) })) }},
		{"a token's note", 256, "256 bytes", func(n int) error { return state.Check(token(func(t *Token) { t.Note = x(n) })) }},
		{"an issuer's tokens", 1000, "issued 1000 tokens", func(n int) error {
			tokens := make([]Change, n)
			for i := range tokens {
				tokens[i] = token(func(*Token) {})
			}
			return apply(t, state, tokens[1:]...).Check(tokens[0])
		}},
		{"a description", 2048, "limit is 2048", func(n int) error { return (&Advertisement{Description: x(n)}).Check() }},
		{"tags", 32, "limit of 32", func(n int) error { return (&Advertisement{Tags: names[:n]}).Check() }},
		{"a tag", 128, "128 bytes", func(n int) error { return (&Advertisement{Tags: []string{x(n)}}).Check() }},
		{"KiB of schema files", 256, "limit is 262144", func(n int) error {
			half := &Schema{Files: []SchemaFile{{Name: "a.avsc", Text: x(n<<9 - 20)}}}
			return (&Payload{Format: Avro, KeyFormat: Avro, Schema: half, KeySchema: half}).Check()
		}},
	} {
		if err := c.try(c.limit); err != nil {
			t.Errorf("%s at the limit: %.200v", c.what, err)
		}
		if err := c.try(c.limit + 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s past the limit: got %.200v, want %q", c.what, err, c.want)
		}
	}
}
