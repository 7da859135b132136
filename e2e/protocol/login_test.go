package protocol

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/login/logintest"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// issue writes a certificate for both ends of a connection, signed by the rig's authority.
func issue(t testing.TB, r *rig.Rig, name, certPath, keyPath string) tls.Certificate {
	t.Helper()
	ca, err := tls.LoadX509KeyPair(r.CA, filepath.Join(filepath.Dir(r.CA), "ca.key"))
	check(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	check(t, os.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(t, os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func certificateFor(t testing.TB, r *rig.Rig, name string) tls.Certificate {
	t.Helper()
	dir := t.TempDir()
	return issue(t, r, name, filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
}

func (c *conn) sees() (topics []string) {
	c.t.Helper()
	for _, topic := range c.ask(&kmsg.MetadataRequest{Version: 7}).(*kmsg.MetadataResponse).Topics {
		topics = append(topics, *topic.Topic)
	}
	slices.Sort(topics)
	return topics
}

func (c *conn) wantToSee(topics ...string) {
	c.t.Helper()
	if got := c.sees(); !slices.Equal(got, topics) {
		c.t.Errorf("sees %q, want %q", got, topics)
	}
}

func TestEveryKindOfLoginGetsItsUsersView(t *testing.T) {
	t.Parallel()
	issuer := logintest.NewIssuer(t)
	r := rig.Start(t, configured(func(c *node.Config) {
		c.Gateway.TLS.ClientCA = filepath.Join(filepath.Dir(c.Gateway.TLS.Cert), "ca.pem")
		c.Logins.Certificates.Rules = []string{`RULE:^CN=(.*)$/$1/`}
		c.Logins.OIDC = &login.OIDC{Issuer: issuer.URL, Audience: logintest.Audience, RolesClaim: "roles"}
	}))
	a, b := r.Stream("a", api.Settings{}), r.Stream("b", api.Settings{})
	r.Stream("hidden", api.Settings{})
	admin := r.Admin.Control()
	for role, stream := range map[string]string{"analyst": a, "auditor": b} {
		_, err := admin.CreateRole(r.Context(), api.Role{Name: role})
		r.Must(err)
		r.Grant("role:"+role, "read stream:"+stream)
	}
	alice := r.Nobody("alice")
	_, err := admin.AlterUser(r.Context(), "alice", api.AlterUser{AddRoles: []string{"analyst", "auditor"}})
	r.Must(err)
	e, password := alice.Endpoint(), alice.Profile.Password.Reveal()
	token := issuer.Mint("bob", logintest.Claims{"roles": []string{"analyst", "auditor"}})

	for name, c := range map[string]struct {
		sasl                  sasl.Mechanism
		certificate, clientID string
		sees                  []string
	}{
		"SCRAM-SHA-256":          {sasl: scram.Auth{User: "alice", Pass: password}.AsSha256Mechanism(), sees: []string{a, b}},
		"SCRAM-SHA-512":          {sasl: scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism(), sees: []string{a, b}},
		"PLAIN":                  {sasl: plain.Auth{User: "alice", Pass: password}.AsMechanism(), sees: []string{a, b}},
		"OAUTHBEARER":            {sasl: oauth.Auth{Token: token}.AsMechanism(), sees: []string{a, b}},
		"mTLS":                   {certificate: "alice", sees: []string{a, b}},
		"SASL over mTLS":         {certificate: "other", sasl: e.SASL, sees: []string{a, b}},
		"roles in the name":      {sasl: scram.Auth{User: "alice/auditor", Pass: password}.AsSha256Mechanism(), sees: []string{b}},
		"roles in an extension":  {sasl: oauth.Auth{Token: token, Extensions: map[string]string{"roles": "analyst"}}.AsMechanism(), sees: []string{a}},
		"roles in the client id": {certificate: "alice", clientID: "app;roles=analyst;", sees: []string{a}},
	} {
		t.Run(name, func(t *testing.T) {
			e := alice.Endpoint()
			if e.SASL = c.sasl; c.certificate != "" {
				e.TLS.Certificates = []tls.Certificate{certificateFor(t, r, c.certificate)}
			}
			conn := connect(t, e)
			conn.clientID = c.clientID
			conn.wantToSee(c.sees...)
		})
	}

	t.Run("a role that is not held", func(t *testing.T) {
		c := connect(t, e)
		c.clientID = "roles=admin"
		c.send(ping())
		if answer := c.awaitClose(); len(answer) > 0 {
			t.Error("the request was answered")
		}
		c.wantCause(r.Replica, "admin")
	})
	t.Run("SaslHandshake v0 with bare tokens", func(t *testing.T) {
		for _, mechanism := range []sasl.Mechanism{e.SASL, plain.Auth{User: "alice", Pass: password}.AsMechanism()} {
			c := stranger(t, e)
			c.ask(&kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()})
			check(t, c.converse(mechanism, func(token []byte) ([]byte, error) {
				check(t, c.write(framed(token...)))
				return c.read()
			}))
			c.wantToSee(a, b)
		}
		c := stranger(t, e)
		c.ask(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
		check(t, c.write(slices.Concat(framed([]byte("\x00alice\x00wrong")...), encoded(ping()))))
		if answer := c.awaitClose(); len(answer) > 0 {
			t.Error("a wrong password was answered")
		}
	})
	t.Run("a connection cannot change its user", func(t *testing.T) {
		c := connect(t, e)
		c.ask(ping())
		if _, err := c.logIn(r.Admin.Endpoint().SASL); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("got %v", err)
		}
		c.awaitClose()
		c.wantCause(r.Replica, "cannot change its user")
	})
	t.Run("a dropped user's connection", func(t *testing.T) {
		c := connect(t, e)
		c.wantToSee(a, b)
		_, err := admin.DropUser(r.Context(), "alice")
		check(t, err)
		c.send(ping())
		if answer := c.awaitClose(); len(answer) > 0 {
			t.Error("the request was answered")
		}
		c.wantCause(r.Replica, "has been dropped")
	})
}

func shortLogins(c *node.Config) { c.Logins.MaxSession = 2 * time.Second }

func TestReauthenticationKeepsAConnectionPastItsLogin(t *testing.T) {
	t.Parallel()
	e := rig.Start(t, configured(shortLogins)).Admin.Endpoint()
	renewing := stranger(t, e)
	if lifetime, err := renewing.logIn(e.SASL); err != nil || lifetime <= 0 || lifetime > 2*time.Second {
		t.Fatalf("the login lasts %v: %v", lifetime, err)
	}
	later := connect(t, e)
	weirtest.Eventually(t, "a later login to expire", func() bool {
		_, err := renewing.logIn(e.SASL)
		check(t, err)
		renewing.ask(ping())
		_, _, err = later.try(ping())
		return err != nil
	})
	renewing.ask(ping())
}

// writeUntilClosed keeps five writes in flight, numbered from first, and returns how many were acknowledged.
func (c *conn) writeUntilClosed(topic string, first int, acknowledged func(n int)) (n int) {
	for sent := 0; ; n++ {
		for ; sent < n+5; sent++ {
			_ = c.write(c.frame(produce(topic, -1, strconv.Itoa(first+sent)))) // the answers still count
		}
		resp, _, err := c.receive(produce(topic, -1))
		if err != nil {
			return n
		}
		if got := stored(resp); got.ErrorCode != 0 {
			c.t.Fatalf("a write got %+v", got)
		}
		acknowledged(n + 1)
	}
}

// wantSequence checks that a topic holds "first" and then the numbers below n, once each.
func wantSequence(t *testing.T, r *rig.Rig, u *rig.User, topic string, n int) {
	t.Helper()
	r.Produce(u.Client(), topic, "last")
	want := []string{"first"}
	for i := range n {
		want = append(want, strconv.Itoa(i))
	}
	if got := rig.Values(u.Read(topic, n+2)); !slices.Equal(got, append(want, "last")) {
		t.Errorf("%d were acknowledged, and the topic has %d that end in %q", n, len(got)-2, got[max(0, len(got)-8):])
	}
}

func TestExpiredLoginClosesBetweenRequestsAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(), notes, "first")
	replica := r.AddReplica(shortLogins)
	leader, _ := r.Leader(notes, 0)
	e := alice.Endpoint()
	e.Seeds = []string{advertised(t, alice.At(replica).Endpoint())[int32(leader)]}

	c := connect(t, e)
	n := c.writeUntilClosed(notes, 0, func(int) { time.Sleep(2 * time.Millisecond) }) // a pace, to keep the topic small
	c.wantCause(replica, "the login has expired")
	if resp := connect(t, e).ask(produce(notes, -1, strconv.Itoa(n))); stored(resp).ErrorCode != 0 {
		t.Fatalf("after reconnecting: %+v", stored(resp))
	}
	wantSequence(t, r, alice, notes, n+1)
}

func TestShutdownReleasesConnectionsHalfwayThroughLogin(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, configured(func(c *node.Config) { c.Gateway.Drain, c.Limits.Stall = time.Hour, time.Hour }))
	e := r.Admin.Endpoint()
	silent, halfHello, secured, chosen, halfSCRAM, halfFrame := dial(t, r.Bootstrap), dial(t, r.Bootstrap), stranger(t, e), stranger(t, e), stranger(t, e), stranger(t, e)
	check(t, halfHello.write([]byte{0x16, 3, 1}))
	chosen.ask(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	halfSCRAM.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
	halfSCRAM.ask(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=admin,r=0123456789abcdef")})
	check(t, halfFrame.write([]byte{0, 0, 0, 9, 0}))

	r.Stop() // it returns once every connection's goroutine has
	for _, c := range []*conn{silent, halfHello, secured, chosen, halfSCRAM, halfFrame} {
		c.awaitClose()
	}
	if log := r.Log(); strings.Contains(log, "closed a connection") {
		t.Errorf("a connection timed out, or was blamed for the shutdown:\n%s", log)
	}
}

func TestNewCertificateIsServedWithoutDroppingConnections(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	e := r.Admin.Endpoint()
	old := connect(t, e)
	issue(t, r, "renewed", r.Config.Gateway.TLS.Cert, r.Config.Gateway.TLS.Key)
	if got := connect(t, e).Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; got != "renewed" {
		t.Errorf("a new connection got the certificate of %q", got)
	}
	old.ask(ping())
}
