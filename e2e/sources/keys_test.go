package sources

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

func keyFile(name string) string { return weirtest.Adapters("testdata/keys/" + name) }

func (s *site) signerWith(path string) *run.Signer {
	key, err := source.LoadKey(path, "")
	s.Must(err)
	return run.NewSigner("exchange", key, time.Now)
}

func (s *site) write(c *kgo.Client, signer *run.Signer) kmsg.ProduceResponseTopicPartition {
	return s.Send(c, s.quotes, 0, batchOf(wire.NoProducer, s.signedAs(signer, wire.NoProducer)))
}

func (s *site) keys() (keys []api.Key) {
	s.Must(json.Unmarshal([]byte(succeeds(s.t, s.Admin.Weir("user", "keys", "exchange", "--json"))), &keys))
	return keys
}

func (s *site) expectStates(want string) {
	s.t.Helper()
	var states []string
	for _, key := range s.keys() {
		states = append(states, key.State)
	}
	if got := strings.Join(states, " "); got != want {
		s.t.Errorf("the keys are %s, want %s", got, want)
	}
}

// produce is "weir produce" of one row, signed with a key file or a KMS URI.
func (s *site) produce(key string, env ...string) *exec.Cmd {
	user := s.exchange.At(s.Replica)
	user.Profile.SourceKey = key
	cmd := user.Weir("produce", s.quotes)
	cmd.Stdin, cmd.Env = strings.NewReader(`{"price":1}`+"\n"), append(cmd.Env, env...)
	return cmd
}

func TestARevokedKeyIsRefusedAtOnceOnEveryReplicasOpenConnections(t *testing.T) {
	t.Parallel()
	s := start(t)
	succeeds(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", keyFile("p256.pub")))
	stolen, spare := s.signerWith(keyFile("p256.pkcs8.pem")), s.signer()
	clients := []*kgo.Client{s.exchange.Client(), s.exchange.At(s.AddReplica()).Client()}
	for _, c := range clients {
		s.accepted(s.write(c, stolen))
	}
	id := s.keys()[1].Fingerprint
	fails(t, s.exchange.Weir("user", "revoke-key", "admin", "--all"), "admin")
	fails(t, s.Admin.Weir("user", "revoke-key", "exchange", "--key", id[:3]), "too short")
	fails(t, s.Admin.Weir("user", "revoke-key", "exchange", "--key", "0123456789"), "has no key")
	_, err := s.Admin.Control().RevokeKeys(s.Context(), "exchange", api.RevokeKeys{Fingerprint: strings.ToUpper(id[:8])})
	s.Must(err)
	for _, c := range clients {
		s.refused(s.write(c, stolen), "was revoked at")
		s.accepted(s.write(c, spare))
	}
	s.expectStates("active revoked")
	fails(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", keyFile("p256.pub")), "cannot be enrolled again")

	succeeds(t, s.Admin.Weir("user", "revoke-key", "exchange", "--all"))
	fails(t, s.produce(s.exchange.Profile.SourceKey), "was revoked at")
	if got := len(s.everything()); got != 4 {
		t.Errorf("%d of the 4 records from before are read", got)
	}
}

func TestBothKeysSignDuringAnOverlapAndOnlyTheNewOneAfterIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, old, next := s.exchange.Client(), s.signer(), s.signerWith(keyFile("rsa.pkcs1.pem"))
	s.refused(s.write(c, next), "not enrolled")
	rotate := func(overlap string) *exec.Cmd {
		return s.Admin.Weir("user", "rotate-key", "exchange", "--public-key", keyFile("rsa.pub"), "--overlap", overlap)
	}
	fails(t, rotate("-1h"), "is not a length of time")
	fails(t, rotate("400d"), "the overlap cannot be")
	succeeds(t, rotate("1h"))
	s.accepted(s.write(c, old))
	s.accepted(s.write(c, next))
	if keys := s.keys(); keys[0].Expires.Sub(keys[1].Enrolled) != time.Hour || !keys[1].Expires.IsZero() {
		t.Errorf("the keys expire at %v and %v", keys[0].Expires, keys[1].Expires)
	}

	succeeds(t, rotate("2s"))
	succeeds(t, rotate("1h")) // puts nothing off
	weirtest.Eventually(t, "the overlap to end", func() bool { return s.write(c, old).ErrorCode != 0 })
	s.refused(s.write(c, old), "was rotated out at")
	s.accepted(s.write(c, next))
	s.expectStates("expired active")
}

func TestACosignKeySignsAndABadKeyOrPassphraseIsNamed(t *testing.T) {
	t.Parallel()
	s, key := start(t), keyFile("cosign.sigstore-encrypted.pem")
	fails(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", key), "this is a private key")
	succeeds(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", keyFile("cosign.pub")))
	fails(t, s.produce(key), "put its passphrase in WEIR_SOURCE_PASSPHRASE")
	fails(t, s.produce(key, "WEIR_SOURCE_PASSPHRASE=password"), "the passphrase is wrong")
	fails(t, s.produce(keyFile("refused/rsa1024.pem")), "has 1024 bits")
	fails(t, s.produce(keyFile("refused/x25519.pem")), "type is X25519")
	succeeds(t, s.produce(key, "WEIR_SOURCE_PASSPHRASE=pässword"))
	if got := s.stored(s.quotes); got != 1 {
		t.Errorf("%d records are stored", got)
	}
}
