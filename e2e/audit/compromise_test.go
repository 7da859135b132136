package audit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func withCertificates(c *node.Config) {
	quickAudit(c)
	c.Gateway.TLS.ClientCA, c.Logins.Certificates.Rules = filepath.Join(filepath.Dir(c.Gateway.TLS.Cert), "ca.pem"), []string{"RULE:^CN=(.*)$/$1/"}
}

// byCertificate is the same user, with a certificate of the rig's authority in place of its password.
func byCertificate(t *testing.T, r *rig.Rig, u *rig.User) *rig.User {
	ca, err := tls.LoadX509KeyPair(r.CA, filepath.Join(filepath.Dir(r.CA), "ca.key"))
	r.Must(err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.Must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: u.Name}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	r.Must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	r.Must(err)
	path := filepath.Join(t.TempDir(), "client.pem")
	r.Must(os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600))
	holder := *u
	holder.Profile = &client.Profile{Bootstrap: u.Profile.Bootstrap, Control: u.Profile.Control, CA: r.CA, Cert: path, Key: path}
	return &holder
}

// lastKey is the data key under which a topic's nth record is sealed.
func lastKey(r *rig.Rig, topic string, n int) seal.KeyID {
	records, err := r.Poll(r.Direct(kgo.ConsumeTopics(topic)), n)
	r.Must(err)
	var envelope seal.Envelope
	if !envelope.Parse(records[n-1].Value) {
		r.Must(fmt.Errorf("record %d of %s is not sealed", n, topic))
	}
	return envelope.Key
}

func TestCompromiseEndsEverySessionRotatesKeysAndReports(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Configure: withCertificates})
	second := r.AddReplica()
	olga, shared := owner(r, "olga")
	_, apart := owner(r, "other")
	mallory, own := owner(r, "mallory")
	mallory.Granted("read stream:" + shared)
	r.Produce(olga.At(second).Client(), shared, "second")
	_, err := mallory.Control().Grant(r.Context(), api.Rights{Rights: []string{"read"}, Object: "stream:" + own, Holder: "user:olga"})
	r.Must(err)
	given, lent := issue(r, olga, reading("mallory", shared)), issue(r, mallory, reading("", shared))
	sessions := map[string]*kgo.Client{}
	for name, u := range map[string]*rig.User{
		"password": mallory.At(second), "given token": bearer(mallory, given.Secret), "issued token": bearer(mallory.At(second), lent.Secret),
	} {
		sessions[name] = following(r, u, shared, 2)
	}
	certified := byCertificate(t, r, mallory.At(second))
	byTLS := following(r, certified, shared, 2)
	before := lastKey(r, shared, 2)

	_, err = olga.Control().Compromise(r.Context(), "mallory", api.Compromise{Since: time.Now().Add(-time.Hour)})
	wantStatus(t, "a compromise declared by a user", err, http.StatusForbidden)
	out, _ := run(t, 0, r.Admin.Weir("user", "compromise", "mallory", "--since", "1h", "--json"))
	var done api.Contained
	r.Must(json.Unmarshal([]byte(out), &done))
	if !done.PasswordRemoved || len(done.KeysRevoked) != 1 || len(done.TokensRevoked) != 2 || !slices.Equal(done.Rotated, []string{own, shared}) {
		t.Errorf("with %s out of its reach, it did %s", apart, out)
	}
	out, _ = run(t, 0, r.Admin.Weir("user", "compromise", "mallory"))
	wantWords(t, out, "stream:"+shared+" partition 0, offsets 0-1;", "stream:"+own+" partition 0, offsets 0;", "granted read to user:olga", "127.0.0.1")

	r.Produce(olga.At(second).Client(), shared, "too late")
	if lastKey(r, shared, 3) == before {
		t.Error("the other replica still seals under the old key")
	}
	for name, c := range sessions {
		wantCutOff(t, r, "the session by "+name, c)
	}
	// A client of a certificate is given no error code: its connections are closed.
	awaitEntry(t, r, audit.Query{User: "mallory", Text: "TLS: the user is suspended"}, record.LoginFailed)
	if got := byTLS.PollFetches(nil).Records(); len(got) > 0 { //nolint:staticcheck // without a context it returns what it has
		t.Errorf("the session by certificate went on to get %q", rig.Values(got))
	}

	_, err = r.Admin.Control().SetPassword(r.Context(), "mallory", api.SetPassword{Password: "a new one"})
	r.Must(err)
	renewed := mallory.At(r.Replica)
	renewed.Profile.Password = "a new one"
	_, err = renewed.Control().Tokens(r.Context())
	wantStatus(t, "a new password while suspended", err, http.StatusUnauthorized)
	run(t, 0, r.Admin.Weir("user", "reinstate", "mallory"))
	renewed.Read(shared, 3)
	_, err = controlOf(t, r, certified.Profile).Tokens(r.Context())
	wantStatus(t, "the old certificate after reinstating", err, http.StatusUnauthorized)
	if err := renewed.Signing().ProduceSync(r.Context(), &kgo.Record{Topic: own, Value: []byte("x")}).FirstErr(); err == nil {
		t.Error("the old source key still signs")
	}
}

func TestSessionByCertificateMustLogInAgainAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { withCertificates(c); c.Logins.MaxSession = time.Second }})
	olga, notes := owner(r, "olga")
	consumer := following(r, byCertificate(t, r, olga), notes, 1)
	r.AwaitLog("closed a connection", "olga", "the login has expired")
	r.Produce(olga.Client(), notes, "second")
	weirtest.Eventually(t, "the next record", func() bool {
		return slices.Equal(rig.Values(consumer.PollFetches(r.Context()).Records()), []string{"second"})
	})
}
