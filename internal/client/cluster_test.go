package client

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client/rows"
)

// A cluster stands in for a gateway: one broker with TLS and SCRAM, and the
// topics "one" and "three", named for their partitions.
type cluster struct {
	*kfake.Cluster
	t       *testing.T
	options []kfake.Opt
	profile *Profile
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func selfSigned(t *testing.T) (certificate tls.Certificate, certPath, keyPath string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, dir := must(x509.CreateCertificate(rand.Reader, template, template, public, private)), t.TempDir()
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private},
		write(t, filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		write(t, filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

func startCluster(t *testing.T, more ...kfake.Opt) *cluster {
	t.Parallel()
	certificate, ca, _ := selfSigned(t)
	c := &cluster{t: t, options: append(more, kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "exchange", "hunter2"))}
	c.Cluster = must(kfake.NewCluster(append(c.options, kfake.SeedTopics(1, "one"), kfake.SeedTopics(3, "three"))...))
	t.Cleanup(func() { c.Close() })
	c.profile = &Profile{Bootstrap: c.ListenAddrs()[0], CA: ca, User: "exchange", Password: "hunter2"}
	return c
}

func (c *cluster) context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(kafka.ClientOptions(must(c.profile.Endpoint())), options...)...))
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) produce(template Template, in io.Reader, o rows.Options, progress func(Tally)) (Tally, error) {
	producer, err := NewProducer(c.context(), c.profile, template)
	if err != nil {
		return Tally{}, err
	}
	defer producer.Close()
	return producer.Send(c.context(), must(rows.Open(c.context(), in, o)), progress)
}

// store produces each word as a record.
func (c *cluster) store(topic, words string) {
	c.t.Helper()
	_, err := c.produce(Template{Topic: topic}, strings.NewReader(strings.ReplaceAll(words, " ", "\n")), rows.Options{Format: rows.Lines}, func(Tally) {})
	c.check(err)
}

func (c *cluster) consume(s Selection) (got []*kgo.Record, err error) {
	err = Consume(c.context(), c.profile, s, func(records []*kgo.Record) error {
		got = append(got, records...)
		return nil
	})
	return got, err
}

func everything(topic string) Selection {
	return Selection{Topic: topic, FromBeginning: true, UntilEnd: true}
}

func words(records []*kgo.Record) string {
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return strings.Join(values, " ")
}

func (c *cluster) expect(s Selection, want string) {
	c.t.Helper()
	if got, err := c.consume(s); err != nil || words(got) != want {
		c.t.Fatalf("consumed %q, %v; want %q", words(got), err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got the error %q; want %q", err, want)
	}
}
