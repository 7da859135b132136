package login

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/internal/record"
)

// issue signs a certificate, or makes an authority if there is no parent.
func issue(template *x509.Certificate, parent *tls.Certificate) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if parent == nil {
		template.IsCA, template.BasicConstraintsValid = true, true
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func named(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}}
}

func certificatePEM(c *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

func keyPEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))})
}

func write(t testing.TB, path string, contents []byte) string {
	t.Helper()
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func showing(template *x509.Certificate) Peer {
	return Peer{Addr: secure.Addr, TLS: &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{issue(template, nil).Leaf}}}}
}

func TestRulesMapCertificatesToUsers(t *testing.T) {
	f := newFixture(t, Config{Settings: Settings{Certificates: Certificates{Rules: []string{
		`URI:spiffe:\/\/example\.org\/ns\/([^\/]+)\/sa\/(?<account>.+)/$1_${account}/`,
		`DNS:(.*)\.apps\.example\.org/$1/`,
		`EMAIL:(.*)@example\.org/$1\$/U`,
		"RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/L,\n RULE:CN=(a{1,2})/$1/, DEFAULT",
	}}}})
	for want, certificate := range map[string]*x509.Certificate{
		"pay_billing": {URIs: []*url.URL{must(url.Parse("spiffe://example.org/ns/pay/sa/billing"))}},
		"orders":      {DNSNames: []string{"x.apps.example.org.example.net", "orders.apps.example.org"}},
		"DAVE$":       {EmailAddresses: []string{"dave@example.org"}},
		"feed":        {Subject: pkix.Name{CommonName: "Feed", OrganizationalUnit: []string{"ServiceUsers"}, Organization: []string{"Example"}}},
		"aa":          named("aa"),
		"CN=aaa":      named("aaa"),

		`CN=alice\,OU\=ServiceUsers`: named("alice,OU=ServiceUsers"),
	} {
		session, err := f.Certificate(showing(certificate))
		f.wantLogin(session, err, record.Identity{Name: want, Login: record.ByCertificate})
	}
	for reason, certificate := range map[string]*x509.Certificate{
		"to both":         {DNSNames: []string{"a.apps.example.org", "b.apps.example.org"}},
		"has a *":         {DNSNames: []string{"*.apps.example.org"}},
		"no rule matches": {},
		"expired":         {Subject: pkix.Name{CommonName: "a"}, NotAfter: time.Now().Add(-time.Second)},
	} {
		session, err := f.Certificate(showing(certificate))
		f.wantFailure(session, err, reason)
	}
}

func TestOnlyAVerifiedCertificateLogsInAndOnlyUntilItExpires(t *testing.T) {
	f := newFixture(t, Config{Settings: Settings{Certificates: Certificates{Rules: []string{"DEFAULT"}}}})
	peer := showing(named("a"))
	leaf := peer.chain()[0]
	if expires := must(f.Certificate(peer)).Expires; !expires.Equal(leaf.NotAfter) {
		t.Errorf("the session ends at %s", expires)
	}
	unverified := Peer{TLS: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}}
	if must(f.Certificate(unverified)) != nil || must(f.Certificate(Peer{})) != nil || must(newFixture(t, Config{}).Certificate(peer)) != nil {
		t.Error("logged in without a verified certificate or without rules")
	}
}

// The expected text is what X500Principal.getName gives for these bytes.
func TestSubjectIsWrittenAsJavaWritesIt(t *testing.T) {
	part := func(value string, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: value}
	}
	der := must(asn1.Marshal(pkix.RDNSequence{
		{part("org", 0, 9, 2342, 19200300, 100, 1, 25)},
		{part(` Zoë, "a=b" #1 `, 2, 5, 4, 3), part("7", 0, 9, 2342, 19200300, 100, 1, 1)},
		{part("x", 2, 5, 4, 10)},
		{part("42", 2, 5, 4, 5)},
	}))
	if got, want := must(subjectName(der)), `2.5.4.5=#13023432,O=x,UID=7+CN=\ Zoë\, \"a\=b\" \#1\ ,DC=org`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "",
		`{mechanisms: [], max_session: 1h, certificates: {rules: [DEFAULT]}}`: "",

		`mechanisms: [GSSAPI]`:                     "not a mechanism",
		`mechanisms: []`:                           "list is empty",
		`max_session: -1s`:                         "max_session",
		`broker_mechanism: OAUTHBEARER`:            "broker_mechanism",
		`{mechanisms: [PLAIN], relay_scram: true}`: "nothing to relay",

		`oidc: {issuer: "http://idp.example", audience: a}`: "oidc.issuer",
		`oidc: {issuer: "https://idp.example"}`:             "oidc.audience",
		`certificates: {rules: ["URI:spiffe://a/b/"]}`:      "cannot read",
		`certificates: {rules: ["RULE:a)|(b/x/"]}`:          "unexpected )",
		`certificates: {rules: ["RULE:(a)/$2/"]}`:           "no group $2",
	} {
		var settings Settings
		if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
			t.Fatal(err)
		}
		if err := settings.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// A tlsPort is a loopback listener whose files a test can change.
type tlsPort struct {
	eventLog
	t        *testing.T
	files    TLSFiles
	ca       *tls.Certificate
	listener net.Listener
}

func newTLSPort(t *testing.T) *tlsPort {
	dir := t.TempDir()
	p := &tlsPort{t: t, ca: issue(named("ca"), nil)}
	first := issue(named("first"), p.ca)
	p.files = TLSFiles{
		Cert:     write(t, dir+"/cert", certificatePEM(first.Leaf)),
		Key:      write(t, dir+"/key", keyPEM(first)),
		ClientCA: write(t, dir+"/ca", certificatePEM(p.ca.Leaf)),
	}
	p.listener = must(tls.Listen("tcp", "127.0.0.1:0", must(ServerTLS(p.files, p.add))))
	t.Cleanup(func() { p.listener.Close() })
	return p
}

func (p *tlsPort) connect(shown *tls.Certificate) (client, server *tls.Conn, err error) {
	config := &tls.Config{
		ServerName: "127.0.0.1", RootCAs: must(parseAuthorities(certificatePEM(p.ca.Leaf))),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown, nil },
	}
	client = tls.Client(must(net.Dial("tcp", p.listener.Addr().String())), config)
	server, _ = must(p.listener.Accept()).(*tls.Conn)
	p.t.Cleanup(func() { client.Close(); server.Close() })
	done := make(chan error)
	go func() { done <- server.HandshakeContext(p.t.Context()) }()
	return client, server, errors.Join(client.HandshakeContext(p.t.Context()), <-done)
}

func (p *tlsPort) wantServed(name string) {
	p.t.Helper()
	client, _, err := p.connect(&tls.Certificate{})
	if err != nil {
		p.t.Fatal(err)
	}
	if got := client.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
		p.t.Fatalf("served %q, want %q", got, name)
	}
}

func TestCertificateReloadsOnlyWhenWholeAndDropsNoConnection(t *testing.T) {
	p := newTLSPort(t)
	client, server, _ := p.connect(&tls.Certificate{})
	second := issue(named("second"), p.ca)
	chain := append(certificatePEM(second.Leaf), certificatePEM(p.ca.Leaf)...)

	write(t, p.files.Key, keyPEM(second))
	p.wantServed("first")
	p.wantServed("first")
	p.wantEvent(t, record.Fault, "does not match")
	write(t, p.files.Cert, chain[:len(chain)-100])
	p.wantServed("first")
	p.wantEvent(t, record.Fault, "middle of a PEM block")
	write(t, p.files.Cert, chain)
	p.wantServed("second")
	p.wantEvent(t, record.Changed, "reloaded")

	must(client.Write([]byte("still here")))
	if got := must(io.ReadAll(io.LimitReader(server, 10))); string(got) != "still here" {
		t.Errorf("read %q", got)
	}
}

func TestClientAuthoritiesReload(t *testing.T) {
	p := newTLSPort(t)
	next := issue(named("next ca"), nil)
	wantAdmitted := func(admitted, refused *tls.Certificate) {
		t.Helper()
		if _, server, err := p.connect(issue(named("app"), admitted)); err != nil || len(server.ConnectionState().VerifiedChains) != 1 {
			t.Fatalf("a good certificate was not verified: %v", err)
		}
		if _, _, err := p.connect(issue(named("app"), refused)); err == nil {
			t.Fatal("another authority's certificate was accepted")
		}
	}
	write(t, p.files.ClientCA, nil)
	wantAdmitted(p.ca, next)
	p.wantEvent(t, record.Fault, "no certificate")
	if _, err := ServerTLS(p.files, nil); err == nil {
		t.Error("started with an empty client_ca")
	}
	write(t, p.files.ClientCA, certificatePEM(next.Leaf))
	wantAdmitted(next, p.ca)
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:^CN=(.*?)$/$1\//L,DEFAULT`, issue(named("a,b"), nil).Leaf.RawSubject)
	f.Fuzz(func(_ *testing.T, text string, subject []byte) {
		rules, _ := parseRules([]string{text})
		_, _ = mapCertificate(rules, &x509.Certificate{RawSubject: subject})
		_, _ = parseCertificates(subject)
	})
}
