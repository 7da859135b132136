package sources

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/keymgmt/run"
)

type certificate struct {
	*x509.Certificate
	key crypto.Signer
}

func newKey() crypto.Signer {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	return key
}

func isAuthority(c *x509.Certificate) {
	c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
}

func endsIn(d time.Duration) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.NotAfter = time.Now().Add(d) }
}

// issue makes a root if there is no issuer.
func (s *site) issue(issuer *certificate, name string, key crypto.Signer, edits ...func(*x509.Certificate)) *certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	for _, edit := range edits {
		edit(template)
	}
	if issuer == nil {
		issuer = &certificate{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	s.Must(err)
	parsed, err := x509.ParseCertificate(der)
	s.Must(err)
	return &certificate{parsed, key}
}

func (s *site) fileOf(chain ...*certificate) string {
	var text []byte
	for _, c := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	path := filepath.Join(s.t.TempDir(), "chain.pem")
	s.Must(os.WriteFile(path, text, 0o600))
	return path
}

func (s *site) trust(authorities string) {
	s.Stop()
	s.Config.Sources.CA = authorities
	s.Must(s.Start())
}

func (s *site) enrol(chain ...*certificate) *exec.Cmd {
	return s.Admin.Weir("user", "enrol", "exchange", "--certificate", s.fileOf(chain...))
}

func TestOnlyAKeyThatTheAuthorityVouchesForIsEnrolled(t *testing.T) {
	t.Parallel()
	s := start(t)
	root, key := s.issue(nil, "root", newKey(), isAuthority), newKey()
	middle := s.issue(root, "middle", newKey(), isAuthority)
	good := s.issue(middle, "exchange", key)
	fails(t, s.enrol(good, middle), "trusts no authority for sources")
	s.trust(s.fileOf(root))

	stranger, lapsed := s.issue(nil, "root", newKey(), isAuthority), s.issue(root, "lapsed", newKey(), isAuthority, endsIn(-time.Hour))
	for _, c := range []struct {
		cause string
		chain []*certificate
	}{
		{"does not chain to an authority", []*certificate{good}},
		{"does not chain to an authority", []*certificate{s.issue(stranger, "exchange", key), stranger}},
		{"does not chain to an authority", []*certificate{s.issue(nil, "exchange", key)}},
		{`of "CN=exchange" expired at`, []*certificate{s.issue(root, "exchange", key, endsIn(-time.Hour))}},
		{`of "CN=lapsed" expired at`, []*certificate{s.issue(lapsed, "exchange", key), lapsed}},
		{"is not valid until", []*certificate{s.issue(root, "exchange", key, func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) })}},
		{`is for "CN=broker", not "exchange"`, []*certificate{s.issue(root, "broker", key)}},
		{"is an authority's", []*certificate{s.issue(root, "exchange", key, isAuthority)}},
		{"key usage", []*certificate{s.issue(root, "exchange", key, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement })}},
	} {
		fails(t, s.enrol(c.chain...), c.cause)
	}
	fails(t, s.Admin.Weir("user", "enrol", "exchange", "--public-key", keyFile("p256.pub")), "only with a certificate")
	fails(t, s.Admin.Weir("user", "create", "new", "--source-key", "--write-profile", filepath.Join(t.TempDir(), "p.yaml")), "only with a certificate")
	borrowed, err := client.ReadEnrolment(keyFile("p256.pub"))
	s.Must(err)
	borrowed.Certificates = [][]byte{good.Raw, middle.Raw}
	if _, err := s.Admin.Control().EnrolWith(s.Context(), "exchange", borrowed); err == nil {
		t.Error("enrolled a key with another key's certificate")
	}
	s.expectStates("active")

	succeeds(t, s.enrol(middle, good))
	if got := s.keys()[1]; got.Issuer != "CN=middle" || got.State != api.KeyActive || !got.Expires.Equal(middle.NotAfter) {
		t.Errorf("enrolled %+v", got)
	}
}

func TestAKeyStopsWhenItsChainExpiresAndGoesOnWhenItIsRenewed(t *testing.T) {
	t.Parallel()
	s := start(t)
	root, private := s.issue(nil, "root", newKey(), isAuthority), newKey()
	s.trust(s.fileOf(root))
	key, err := run.NewKey(private)
	s.Must(err)
	c, signer := s.exchange.Client(), run.NewSigner("exchange", key, time.Now)
	succeeds(t, s.enrol(s.issue(root, "exchange", private)))
	s.accepted(s.write(c, signer))

	brief := s.issue(root, "brief", newKey(), isAuthority, endsIn(4*time.Second))
	_, err = s.Admin.Control().EnrolWith(s.Context(), "exchange", api.Enrolment{
		PublicKey: api.PublicKey(key.Public()), Certificates: [][]byte{s.issue(brief, "exchange", private).Raw, brief.Raw},
	})
	s.Must(err)
	weirtest.Eventually(t, "the intermediate to expire", func() bool { return s.write(c, signer).ErrorCode != 0 })
	s.refused(s.write(c, signer), "whose certificate expired at")

	succeeds(t, s.enrol(s.issue(root, "exchange", private)))
	s.accepted(s.write(c, signer))
	s.expectStates("active active")
}

func TestAChainThatOpensslMadeIsEnrolled(t *testing.T) {
	t.Parallel()
	openssl, dir := weirtest.Need(t, "openssl"), t.TempDir()
	ca, leaf := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "leaf.pem")
	succeeds(t, exec.Command(openssl, "req", "-x509", "-key", keyFile("rsa.pkcs8.pem"), "-subj", "/CN=authority", "-out", ca))
	succeeds(t, exec.Command(openssl, "req", "-x509", "-key", keyFile("p256.sec1.pem"), "-subj", "/O=Exchange/CN=exchange",
		"-CA", ca, "-CAkey", keyFile("rsa.pkcs8.pem"), "-addext", "basicConstraints=CA:false", "-text", "-out", leaf))
	s := start(t)
	s.trust(ca)
	succeeds(t, s.Admin.Weir("user", "rotate-key", "exchange", "--certificate", leaf, "--overlap", "0s"))
	succeeds(t, s.produce(keyFile("p256.sec1.pem")))
	s.expectStates("expired active")
}
