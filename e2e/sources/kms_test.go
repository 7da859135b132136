package sources

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/proxy/sidecar"
)

// startVault points this process and its children to a new Vault, with leave only to read keys and sign.
func startVault(t *testing.T) *weirtest.Vault {
	vault := weirtest.StartVault(t)
	vault.Write("sys/policies/acl/source", map[string]any{"policy": `
		path "transit/keys/*" { capabilities = ["read"] }
		path "transit/sign/*" { capabilities = ["update"] }`})
	t.Setenv("VAULT_ADDR", vault.Address)
	t.Setenv("VAULT_TOKEN", vault.Write("auth/token/create", map[string]any{"policies": []string{"source"}}).Auth.ClientToken)
	return vault
}

// K5
func TestASourceSignsWithAKeyInVault(t *testing.T) {
	vault, s := startVault(t), start(t)
	for kind, scheme := range map[string]string{"rsa-2048": run.RSAPKCS1, "ecdsa-p256": run.ECDSA, "ecdsa-p384": run.ECDSA, "ed25519": run.Ed25519} {
		vault.Write("transit/keys/"+kind, map[string]any{"type": kind})
		succeeds(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", "hashivault://"+kind))
		if keys := s.keys(); keys[len(keys)-1].Scheme != scheme {
			t.Errorf("%s is enrolled for %s", kind, keys[len(keys)-1].Scheme)
		}
		succeeds(t, s.produce("hashivault://"+kind))
	}
	s.exchange.Profile.SourceKey = "hashivault://rsa-2048"
	behindSidecar, err := kgo.NewClient(kgo.SeedBrokers(s.exchange.SidecarProcess()))
	s.Must(err)
	defer behindSidecar.Close()
	s.Produce(behindSidecar, s.quotes, "through the sidecar")

	// A signer that was running keeps to its version; one that starts takes the new one.
	running, err := s.exchange.Profile.Signer()
	s.Must(err)
	vault.Write("transit/keys/rsa-2048/rotate", nil)
	s.exchange.Key = running
	s.accepted(s.write(s.exchange.Client(), s.signer()))
	fails(t, s.produce("hashivault://rsa-2048"), "not enrolled")

	// An admin who has only the public key must say how it pads.
	version := vault.Read("transit/keys/rsa-2048")["keys"].(map[string]any)["2"].(map[string]any)
	public := filepath.Join(t.TempDir(), "next.pub")
	s.Must(os.WriteFile(public, []byte(version["public_key"].(string)), 0o600))
	succeeds(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", public))
	fails(t, s.produce("hashivault://rsa-2048"), fmt.Sprintf(`"--scheme %s"`, run.RSAPKCS1))
	succeeds(t, s.Admin.Weir("user", "alter", "exchange", "--remove-key", s.keys()[5].Fingerprint))
	succeeds(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", public, "--scheme", run.RSAPKCS1))
	succeeds(t, s.produce("hashivault://rsa-2048"))

	fails(t, s.produce("hashivault://absent"), "cannot use the source key hashivault://absent")
	fails(t, s.produce("hashivault://rsa-2048", "VAULT_TOKEN=wrong"), "permission denied")
	fails(t, s.produce("otherkms://key"), "sigstore-kms-otherkms")
	if got := len(s.everything()); got != 7 {
		t.Errorf("%d records are stored", got)
	}
}

// An unsteadySigner fails as often as it is told to.
type unsteadySigner struct {
	crypto.Signer
	failures atomic.Int32
}

func (s *unsteadySigner) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.failures.Add(-1) >= 0 {
		return nil, errors.New("connection refused")
	}
	return s.Signer.Sign(random, digest, opts)
}

func TestASidecarsProducerRetriesWhileItsKMSIsDown(t *testing.T) {
	t.Parallel()
	s, kms := start(t), &unsteadySigner{Signer: newKey()}
	key, err := source.NewKey(kms)
	s.Must(err)
	_, err = s.Admin.Control().Enrol(s.Context(), "exchange", api.PublicKey(key.Public()))
	s.Must(err)
	signing, err := sidecar.New(sidecar.Config{Gateway: s.exchange.Endpoint(), Source: "exchange", Key: key})
	s.Must(err)
	defer signing.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Bootstrap), kgo.Dialer(signing.Dial), kgo.MetadataMinAge(50*time.Millisecond))
	s.Must(err)
	defer producer.Close()

	kms.failures.Store(2)
	s.Produce(producer, s.quotes, "late")
	if left, stored := kms.failures.Load(), s.stored(s.quotes); left >= 0 || stored != 1 {
		t.Errorf("%d failures are left, and %d records are stored", left, stored)
	}
}
