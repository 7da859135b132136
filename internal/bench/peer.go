package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/weirproxy/weir/internal/client"
)

// A Peer is another proxy, as it describes itself.
type Peer struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Encrypts bool   `json:"encrypts"`
}

// A peerChild is the command that runs a peer. docs/bench.md has its contract.
type peerChild struct {
	*child
	Peer
	topic, bootstrap string
	proxyPID         int
}

func splitPeer(flag string) (name string, command []string) {
	name, rest, _ := strings.Cut(flag, "=")
	return name, strings.Fields(rest)
}

func (b *bench) startPeers(ctx context.Context) error {
	for _, flag := range b.Peers {
		name, command := splitPeer(flag)
		b.say("starting %s", name)
		p, err := b.startPeer(ctx, name, command)
		if err != nil {
			return fmt.Errorf("cannot start the peer %q: %w", name, err)
		}
		b.say("%s has PID %d", name, p.proxyPID)
		b.peers, b.results.Peers = append(b.peers, p), append(b.results.Peers, p.Peer)
	}
	return nil
}

func (in *installation) startPeer(ctx context.Context, name string, command []string) (*peerChild, error) {
	scratch, err := os.MkdirTemp(in.dir, "peer-")
	if err != nil {
		return nil, err
	}
	p := &peerChild{topic: in.newTopicName()}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(),
		"WEIR_BENCH_UPSTREAM="+strings.Join(in.upstream.Seeds, ","),
		"WEIR_BENCH_CERT="+in.config.Gateway.TLS.Cert,
		"WEIR_BENCH_KEY="+in.config.Gateway.TLS.Key,
		"WEIR_BENCH_DIR="+scratch,
		"WEIR_BENCH_TOPIC="+p.topic,
	)
	var ready struct {
		Bootstrap, Version string
		PID                int
		Encrypts           bool
	}
	if p.child, err = startChild(ctx, cmd, &ready); err != nil {
		return nil, err
	}
	if _, _, err := net.SplitHostPort(ready.Bootstrap); err != nil || ready.PID <= 0 {
		p.stop()
		return nil, errors.New(`its first line needs "bootstrap", as HOST:PORT, and "pid"`)
	}
	p.Peer = Peer{name, client.Printable([]byte(ready.Version)), ready.Encrypts}
	p.bootstrap, p.proxyPID = ready.Bootstrap, ready.PID
	return p, nil
}

func (b *bench) stopPeers() {
	for _, p := range b.peers {
		p.stop()
	}
	b.peers = nil
}
