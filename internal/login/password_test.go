package login

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var alice = record.Identity{Name: "alice", Login: record.ByPassword}

// bubble runs a test in which the throttle's delays take no real time.
func bubble(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, Config{})) })
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		f.put(newUser(t, "keyless", ""))
		for _, mechanism := range passwordMechanisms {
			logIn := func(user, password string) (session *Session, err error) {
				if mechanism == Plain {
					_, session, err = f.say(Plain, "\x00"+user+"\x00"+password)
				} else {
					_, session, err = logInWithSCRAM(t.Context(), f.Service, mechanism, user, password)
				}
				return session, err
			}
			session, err := logIn("alice", alicePassword)
			f.wantLogin(session, err, alice)
			for user, reason := range map[string]string{"alice": "wrong password", "nobody": "no such user", "keyless": "has no password"} {
				session, err := logIn(user, "a guess")
				if event := f.wantFailure(session, err, reason); event.User != user || event.Peer != "192.0.2.1:4000" {
					t.Errorf("%s: the event is %+v", mechanism, event)
				}
			}
		}
	})
}

var kafkaFirstMessage = regexp.MustCompile(`^r=[^,]{32}[0-9a-z]{20,26},s=([^,]{28,36}),i=4096$`)

func saltIn(t *testing.T, first string) string {
	t.Helper()
	match := kafkaFirstMessage.FindStringSubmatch(first)
	if match == nil {
		t.Fatalf("%q does not look like Kafka's first message", first)
	}
	return string(must(base64.StdEncoding.DecodeString(match[1])))
}

func TestUnknownUsersSaltBehavesLikeARealOne(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		salt := func(f *fixture, mechanism, user string) string {
			first, _, _ := logInWithSCRAM(t.Context(), f.Service, mechanism, user, "a guess")
			return saltIn(t, first)
		}
		for _, user := range []string{"alice", "nobody"} {
			got := salt(f, SCRAMSHA256, user)
			if !regexp.MustCompile(`^[0-9a-z]+$`).MatchString(got) || got != salt(f, SCRAMSHA256, user+"/analyst") || got == salt(f, SCRAMSHA512, user) {
				t.Errorf("the salt of %s stands out: %q", user, got)
			}
		}
		decoy := salt(f, SCRAMSHA256, "nobody")
		if decoy != salt(newFixture(t, Config{}), SCRAMSHA256, "nobody") {
			t.Error("replicas disagree about a decoy")
		}
		if decoy == salt(f, SCRAMSHA256, "nobody2") || decoy == salt(newFixture(t, Config{Decoy: []byte("other")}), SCRAMSHA256, "nobody") {
			t.Error("a decoy does not depend on both the name and the secret")
		}
	})
}

func TestUnknownUserWaitsForTheSameBoundedHashing(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		var taken int64
		for f.hashing.TryAcquire(1) {
			taken++
		}
		for _, user := range []string{"alice", "nobody"} {
			go func() { _, _ = f.Password(t.Context(), secure, user, "a guess") }()
		}
		synctest.Wait()
		early := len(f.take())
		f.hashing.Release(taken)
		synctest.Wait()
		if late := len(f.take()); early != 0 || late != 2 {
			t.Fatalf("%d answers came without hashing, and %d with", early, late)
		}
	})
}

// scramByHand signs whatever first message and final nonce it is given.
func scramByHand(f *fixture, header, bare, password string, nonce func(combined string) string) (*Session, error) {
	c := must(f.Begin(SCRAMSHA256, secure))
	defer c.Close()
	first, _, err := c.Step(f.t.Context(), []byte(header+bare))
	if err != nil {
		return nil, err
	}
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	encode, fields := base64.StdEncoding.EncodeToString, strings.Split(string(first), ",")
	salted := must(pbkdf2.Key(sha256.New, password, must(base64.StdEncoding.DecodeString(fields[1][2:])), 4096, 32))
	final := "c=" + encode([]byte(header)) + ",r=" + nonce(fields[0][2:])
	signed := bare + "," + string(first) + "," + final
	proof := sign(salted, "Client Key")
	stored := sha256.Sum256(proof)
	subtle.XORBytes(proof, proof, sign(stored[:], signed))
	reply, session, err := c.Step(f.t.Context(), []byte(final+",p="+encode(proof)))
	if want := "v=" + encode(sign(sign(salted, "Server Key"), signed)); err == nil && string(reply) != want {
		f.t.Errorf("the server signed %q, want %q", reply, want)
	}
	return session, err
}

func TestSCRAMAcceptsClientsQuirksAndNothingElse(t *testing.T) {
	exact := func(combined string) string { return combined }
	repeated := func(combined string) string { return "abc" + combined }
	for _, c := range []struct {
		name, header, bare, password string
		nonce                        func(string) string
		failure                      string
	}{
		{"repeated nonce", "n,,", "n=alice,r=abc", alicePassword, repeated, ""},
		{"extensions", "n,,", "n=alice,r=abc,tokenauth=false,x=y", alicePassword, exact, ""},
		{"own authzid", "n,a=alice,", "n=alice,r=abc", alicePassword, exact, ""},
		{"repeated nonce and a guess", "n,,", "n=alice,r=abc", "a guess", repeated, "wrong password"},
		{"stale nonce", "n,,", "n=alice,r=abc", alicePassword, func(string) string { return "abcabcold" }, "another exchange"},
		{"other authzid", "n,a=admin,", "n=alice,r=abc", alicePassword, exact, "another user"},
		{"delegation token", "n,,", "n=alice,r=abc,tokenauth=TRUE", alicePassword, exact, "delegation"},
		{"channel binding", "p=tls-unique,,", "n=alice,r=abc", alicePassword, exact, "channel binding"},
		{"oversized", "n,,", "n=alice,r=" + strings.Repeat("a", maxMessage), alicePassword, exact, "malformed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, Config{})
			if session, err := scramByHand(f, c.header, c.bare, c.password, c.nonce); c.failure == "" {
				f.wantLogin(session, err, alice)
			} else {
				f.wantFailure(session, err, c.failure)
			}
		})
	}
}

func TestPasswordChangedDuringAnExchangeFailsIt(t *testing.T) {
	f := newFixture(t, Config{})
	session, err := scramByHand(f, "n,,", "n=alice,r=abc", alicePassword, func(combined string) string {
		changed := *f.state.Load().Users["alice"]
		changed.Credentials = must(NewCredentials("another"))
		f.put(&changed)
		return combined
	})
	f.wantFailure(session, err, "password has changed")
}

func TestBadPlainMessagesFailWithABoundedEvent(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		for token, reason := range map[string]string{
			"admin\x00alice\x00" + alicePassword:                        "another user",
			"alice " + alicePassword:                                    "malformed",
			"\x00alice\x00":                                             "password is empty",
			"\x00a\nb\xff\x00" + alicePassword:                          "unprintable",
			"\x00" + strings.Repeat("a", 3000) + "\x00" + alicePassword: "too long",
		} {
			_, session, err := f.say(Plain, token)
			event := f.wantFailure(session, err, reason)
			if text := fmt.Sprint(event); len(text) > 500 || strings.Contains(text, alicePassword) || strings.Contains(text, "\n") {
				t.Errorf("the event is %q", text)
			}
		}
		// HMAC pads its key with zeros, so this one hashes like the real password.
		session, err := f.Password(t.Context(), secure, "alice", alicePassword+"\x00")
		f.wantFailure(session, err, "NUL")
	})
}

func TestSecretsAreNotAcceptedWithoutTLS(t *testing.T) {
	f := newFixture(t, Config{Settings: Settings{OIDC: newOIDC(t).settings}})
	plaintext := Peer{Addr: secure.Addr}
	if got := f.Mechanisms(plaintext); !slices.Equal(got, []string{SCRAMSHA256, SCRAMSHA512}) || len(f.Mechanisms(secure)) != 4 {
		t.Errorf("offered %v without TLS and %v with", got, f.Mechanisms(secure))
	}
	for _, mechanism := range []string{Plain, OAuthBearer} {
		if _, err := f.Begin(mechanism, plaintext); err == nil {
			t.Errorf("began %s", mechanism)
		}
		f.wantEvent(t, record.LoginFailed, "needs TLS")
	}
	_, passwordErr := f.Password(t.Context(), plaintext, "alice", alicePassword)
	_, bearerErr := f.Bearer(t.Context(), plaintext, "token")
	if !errors.Is(passwordErr, errNeedsTLS) || !errors.Is(bearerErr, errNeedsTLS) {
		t.Errorf("got %v and %v", passwordErr, bearerErr)
	}
	local := Peer{Addr: from("127.0.0.1").Addr}
	if _, err := f.Password(t.Context(), local, "alice", alicePassword); err != nil || slices.Contains(f.Mechanisms(local), Plain) {
		t.Errorf("on loopback: %v, %v", err, f.Mechanisms(local))
	}
}

func TestFinishedConversationTakesNoSecondGuess(t *testing.T) {
	c := must(newFixture(t, Config{}).Begin(Plain, secure))
	for _, password := range []string{"a guess", alicePassword} {
		if _, session, err := c.Step(t.Context(), []byte("\x00alice\x00"+password)); session != nil || err == nil {
			t.Fatalf("got %v, %v", session, err)
		}
	}
}

func TestPasswordsThatClientsHashDifferentlyAreRefused(t *testing.T) {
	for _, password := range []record.Secret{"", "e\u0301", "a\u00a0b", "ﬁne", "🔑", "a\tb", "\xff", record.Secret(strings.Repeat("a", 1025))} {
		if _, err := NewCredentials(password); err == nil {
			t.Errorf("accepted %q", password.Reveal())
		}
	}
}

func TestSingleAdmitsOnlyItsUser(t *testing.T) {
	for _, c := range []struct {
		fixed          record.Secret
		user, password string
		want           error
	}{{"secret", "app", "secret", nil}, {"secret", "app", "other", ErrFailed}, {"secret", "bob", "secret", ErrFailed}, {"", "app", "", ErrFailed}} {
		if _, _, err := logInWithSCRAM(t.Context(), Single("app", c.fixed), SCRAMSHA512, c.user, c.password); !errors.Is(err, c.want) {
			t.Errorf("%s with %q: %v", c.user, c.password, err)
		}
	}
}

func TestRolesAreChosenInTheNameOnlyOnceThePasswordIsProved(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		_, session, err := logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, "alice/auditor+analyst+auditor", alicePassword)
		f.wantLogin(session, err, record.Identity{Name: "alice", Login: record.ByPassword, Activate: []string{"analyst", "auditor"}})

		session, err = f.Password(t.Context(), secure, "alice/admin", "a guess")
		f.wantFailure(session, err, "wrong password")
		for user, want := range map[string]string{"alice/admin": "not held", "alice/": "cannot choose", "alice/a++b": "cannot choose"} {
			session, err := f.Password(t.Context(), secure, user, alicePassword)
			if session != nil || !errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, %v", user, session, err)
			}
			f.wantEvent(t, record.LoginFailed, want)
		}
	})
}

func TestClientIDChoosesRoles(t *testing.T) {
	f := newFixture(t, Config{Settings: Settings{MaxSession: time.Hour}})
	session := must(f.Password(t.Context(), secure, "alice", alicePassword))
	for _, id := range []string{"", "billing", "payroles=admin"} {
		if must(f.Activate(session, id)) != session {
			t.Errorf("%q chose roles", id)
		}
	}
	for _, id := range []string{"roles=b+a", "billing-roles=a+b", "app;roles=a+b;-StreamThread-1"} {
		next := must(f.Activate(session, id))
		if !slices.Equal(next.Principal.Activate, []string{"a", "b"}) || next.Expires != session.Expires || next.Valid() != nil || session.Principal.Activate != nil {
			t.Errorf("%q gave %+v", id, next.Principal)
		}
	}
	chosen := must(f.Password(t.Context(), secure, "alice/a", alicePassword))
	f.take()
	for id, s := range map[string]*Session{"roles=admin": session, "roles=": session, "roles=b": chosen} {
		if next, err := f.Activate(s, id); next != nil || !errors.Is(err, ErrFailed) {
			t.Errorf("%q gave %v, %v", id, next, err)
		}
		f.wantEvent(t, record.LoginFailed, "client id")
	}
}

func TestSessionEndsWithItsUserOrPassword(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*catalog.User)
		want error
	}{
		"given a role":     {func(u *catalog.User) { u.Roles = []string{"analyst"} }, nil},
		"made again":       {func(u *catalog.User) { u.ID = record.NewID() }, errMadeAgain},
		"new password":     {func(u *catalog.User) { u.Credentials = must(NewCredentials("another")) }, errPasswordChanged},
		"password removed": {func(u *catalog.User) { u.Credentials = nil }, errPasswordChanged},
		"dropped":          {nil, errDropped},
	} {
		f := newFixture(t, Config{})
		session := must(f.Password(t.Context(), secure, "alice", alicePassword))
		if edited := *f.state.Load().Users["alice"]; c.edit != nil {
			c.edit(&edited)
			f.put(&edited)
		} else {
			f.apply(catalog.Change{DropUser: "alice"})
		}
		var err error
		if n := testing.AllocsPerRun(10, func() { err = session.Valid() }); n != 0 || !errors.Is(err, c.want) {
			t.Errorf("%s: got %v with %v allocations, want %v", name, err, n, c.want)
		}
	}
}

func FuzzConversation(f *testing.F) {
	f.Add(uint8(0), "n,,n=alice,r=abc", "c=biws,r=abc,p=AAAA")
	f.Add(uint8(1), "n,a=bob,n=bob/x+y,r=abc,tokenauth=false", "c=biws,r=abcabc,p=")
	f.Add(uint8(2), "\x00alice/x\x00guess", "roles=a+b;")
	f.Add(uint8(3), "n,a=x,\x01auth=Bearer e30.e30.AA\x01roles=a\x01\x01", "\x01")
	config := newFixture(f, Config{}).config
	config.Events = nil
	f.Fuzz(func(t *testing.T, mechanism uint8, first, second string) {
		s := must(New(config))
		s.config.Settings.Mechanisms = []string{SCRAMSHA256, SCRAMSHA512, Plain, OAuthBearer}
		c := must(s.Begin(s.config.Settings.Mechanisms[mechanism%4], secure))
		defer c.Close()
		for _, token := range []string{first, second} {
			if _, session, err := c.Step(t.Context(), []byte(token)); session != nil || err != nil && err.Error() != ErrFailed.Error() {
				t.Fatalf("got %v, %v", session, err)
			}
		}
		if next, err := s.Activate(&Session{Principal: record.NewPrincipal(alice)}, second); err == nil && slices.Contains(next.Principal.Activate, "") {
			t.Fatalf("%q chose a role without a name", second)
		}
	})
}

func BenchmarkPassword(b *testing.B) {
	f := newFixture(b, Config{})
	for b.Loop() {
		must(f.Password(b.Context(), secure, "alice", alicePassword))
	}
}

func BenchmarkValid(b *testing.B) {
	session := must(newFixture(b, Config{}).Password(b.Context(), secure, "alice", alicePassword))
	for b.Loop() {
		_ = session.Valid()
	}
}
