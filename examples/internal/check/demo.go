package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// nobody is the user who goes around Weir, straight to the broker.
const nobody = ""

// A demo is what demo.json says, and the clients made from it.
type demo struct {
	Bootstrap, Broker, CA string
	Users                 map[string]struct{ Password, Profile string }

	roots   *x509.CertPool
	mu      sync.Mutex
	clients []*kgo.Client
}

func openDemo() (*demo, error) {
	text, err := os.ReadFile(filepath.Join(os.Getenv("WEIR_DEMO"), "demo.json"))
	if err != nil {
		return nil, fmt.Errorf("cannot find the demo: %w\nhint: run examples/NAME/run", err)
	}
	d := &demo{roots: x509.NewCertPool()}
	if err := json.Unmarshal(text, d); err != nil {
		return nil, err
	}
	pem, err := os.ReadFile(d.CA)
	d.roots.AppendCertsFromPEM(pem)
	return d, err
}

// connect returns a client that lasts as long as the demo.
func (d *demo) connect(user string, options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.MetadataMinAge(100*time.Millisecond), kgo.SeedBrokers(d.Broker))
	if user != nobody {
		options = append(options, kgo.SeedBrokers(d.Bootstrap), kgo.DialTLSConfig(&tls.Config{RootCAs: d.roots}),
			kgo.SASL(scram.Auth{User: user, Pass: d.Users[user].Password}.AsSha256Mechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		panic(err) // only options that contradict each other cause it
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clients = append(d.clients, client)
	return client
}

func (d *demo) close() {
	for _, client := range d.clients {
		client.Close()
	}
}

// command returns a program, not yet started, that will act as the user.
func (d *demo) command(ctx context.Context, user string, args ...string) *exec.Cmd {
	bootstrap := d.Bootstrap
	if user == nobody {
		bootstrap = d.Broker
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "WEIR_BOOTSTRAP="+bootstrap, "WEIR_CA="+d.CA,
		"WEIR_USER="+user, "WEIR_PASSWORD="+d.Users[user].Password, "WEIR_PROFILE="+d.Users[user].Profile)
	return cmd
}
