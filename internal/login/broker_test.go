package login

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func withBroker(t *testing.T, test func(*testing.T, *fixture, *mockBroker)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		broker := &mockBroker{}
		test(t, broker.fixture(t), broker)
		if broker.open != 0 {
			t.Errorf("%d relays are still open", broker.open)
		}
	})
}

func TestBrokersUsersKeepTheirPasswords(t *testing.T) {
	withBroker(t, func(t *testing.T, f *fixture, _ *mockBroker) {
		session, err := f.Password(t.Context(), secure, "bob/analyst", "at the broker")
		f.wantLogin(session, err, record.Identity{Name: "bob", Login: record.ByBrokerPassword, Activate: []string{"analyst"}})
		_, session, err = logInWithSCRAM(t.Context(), f.Service, SCRAMSHA512, "bob", "at the broker")
		f.wantLogin(session, err, record.Identity{Name: "bob", Login: record.ByBrokerRelay})
	})
}

func TestBrokerHasNoSayAboutAUserWithAPassword(t *testing.T) {
	withBroker(t, func(t *testing.T, f *fixture, broker *mockBroker) {
		session, err := f.Password(t.Context(), secure, "alice", "at the broker")
		f.wantFailure(session, err, "wrong password")
		_, session, err = logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, "alice", "at the broker")
		f.wantFailure(session, err, "wrong password")
		if heard := strings.Join(broker.heard, " "); strings.Contains(heard, "alice") || strings.Contains(heard, "at the broker") {
			t.Errorf("the broker heard %q", heard)
		}

		broker.down = true
		session, err = f.Password(t.Context(), secure, "alice", alicePassword)
		f.wantLogin(session, err, alice)
		_, session, err = logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, "alice", alicePassword)
		f.wantLogin(session, err, alice)
	})
}

func TestBrokerLoginsDoNotRevealWhoExists(t *testing.T) {
	for down, want := range map[bool]error{false: ErrFailed, true: ErrUnavailable} {
		withBroker(t, func(t *testing.T, f *fixture, broker *mockBroker) {
			broker.down = down
			for _, user := range []string{"alice", "bob", "nobody", "alice/analyst", "bob/analyst", "nobody/analyst"} {
				start := time.Now()
				first, _, scramErr := logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, user, "a guess")
				_, plainErr := f.Password(t.Context(), secure, user, "a guess")
				saltIn(t, first)
				for _, err := range []error{scramErr, plainErr} {
					if err == nil || err.Error() != want.Error() {
						t.Errorf("%s: got %v, want %v", user, err, want)
					}
				}
				if took := time.Since(start); took != 3*brokerCover {
					t.Errorf("%s: three answers took %s", user, took)
				}
			}
		})
	}
}

func TestBrokersUserWithASlashDoesNotBecomeAnother(t *testing.T) {
	withBroker(t, func(t *testing.T, f *fixture, _ *mockBroker) {
		first, session, err := logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, "bob/analyst", "at the broker")
		f.wantFailure(session, err, "client id")
		if salt := saltIn(t, first); salt != brokerSalt {
			t.Errorf("the salt %q differs from that of the bare name", salt)
		}
	})
}

func TestRelaySucceedsOnlyOnTheBrokersSignature(t *testing.T) {
	withBroker(t, func(t *testing.T, f *fixture, broker *mockBroker) {
		for _, broker.final = range []string{"e=invalid-proof", "v=", "r=again"} {
			_, session, err := logInWithSCRAM(t.Context(), f.Service, SCRAMSHA256, "bob", "at the broker")
			f.wantFailure(session, err, "broker refused")
		}
		// Abandoned halfway: there is no session, and the relay is closed.
		if _, session, err := f.say(SCRAMSHA256, "n,,n=bob,r=abc"); session != nil || err != nil {
			t.Errorf("got %v, %v", session, err)
		}
	})
}

func TestBrokersUserSurvivesBeingEnrolledButNotBeingGivenAPassword(t *testing.T) {
	withBroker(t, func(t *testing.T, f *fixture, _ *mockBroker) {
		bob := must(f.Password(t.Context(), secure, "bob", "at the broker"))
		carol := must(f.Password(t.Context(), secure, "carol", "at the broker"))
		f.put(newUser(t, "bob", ""))
		f.put(newUser(t, "carol", "her own"))
		if bob.Valid() != nil || !errors.Is(carol.Valid(), errPasswordChanged) {
			t.Fatalf("got %v and %v", bob.Valid(), carol.Valid())
		}
		if f.apply(catalog.Change{DropUser: "bob"}); !errors.Is(bob.Valid(), errDropped) {
			t.Errorf("after the drop: %v", bob.Valid())
		}
	})
}
