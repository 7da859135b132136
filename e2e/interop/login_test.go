package interop

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestJavaLogsInAgainOnItsOpenConnections(t *testing.T) {
	t.Parallel()
	r := onKafka(t, rig.Options{Configure: func(c *node.Config) { c.Logins.MaxSession = 3 * time.Second }})
	notes := r.Stream("notes", api.Settings{})
	java := startJava(t, r.User("alice", "read,write stream:"+notes), r.Name("group"), subscription{protocol: "classic", topics: []string{notes}})

	renewals := func(role string) int {
		return len(matches(`\[(`+role+`) clientId=.*Successfully re-authenticated`, java.errors.String()))
	}
	var sent []string
	java.await("three new logins each of the producer and the consumer", func() bool {
		values := numbered("note %d", len(sent), len(sent)+5)
		java.send(notes, values...)
		sent = append(sent, values...)
		return renewals("Producer") >= 3 && renewals("Consumer") >= 3
	})
	awaitRows(t, java, rowsOf(notes, sent))
	if lost := matches(`(.*Node \d+ disconnected.*)`, java.errors.String()); len(lost) > 0 {
		t.Errorf("connections were closed:\n%s", strings.Join(lost, "\n"))
	}
}

func TestJavaLogsInByCertificateWithThatUsersRights(t *testing.T) {
	t.Parallel()
	authority, keystore := certify(t, "basic")
	r := onKafka(t, rig.Options{Policy: basicPolicy, Configure: func(c *node.Config) {
		c.Gateway.TLS.ClientCA, c.Logins.Certificates.Rules = authority, []string{"RULE:^CN=([^,]+),O=Example$/$1/"}
	}})
	m := newMarket(r)
	m.publish(9, "ACME", "GLOB", "INIT")
	java := startJava(t, m.basic, r.Name("group"), subscription{protocol: "classic", topics: []string{m.topic}},
		"security.protocol=SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+keystore)
	awaitRows(t, java, m.visible)

	java.send(m.topic, "basic may not write")
	java.await("a refusal", func() bool { return strings.Contains(java.errors.String(), "AuthorizationException") })
	r.AwaitLog("denied", "basic")
}

// certify returns the files of a new authority's certificate, and of a key and a certificate that it signed.
func certify(t *testing.T, name string) (authority, keystore string) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*ecdsa.PrivateKey, []byte) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if must(err); signer == nil {
			signer = key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		must(err)
		return key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "clients"}, IsCA: true, BasicConstraintsValid: true}
	caKey, caPEM := issue(ca, ca, nil)
	key, certificate := issue(&x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: []string{"Example"}}}, ca, caKey)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	authority, keystore = filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "client.pem")
	must(os.WriteFile(authority, caPEM, 0o600))
	must(os.WriteFile(keystore, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), certificate...), 0o600))
	return authority, keystore
}
