package campaign

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const (
	brokers     = 3
	lease       = 10 * time.Second
	metricsPort = ":9191"
)

// A site is all that the faults strike.
type site struct {
	*rig.Rig
	*recorder
	t     *testing.T
	kafka *weirtest.Kafka
	vault *weirtest.Vault
	// The first host's replica is never killed, so that a leak in it has the whole campaign to show.
	hosts [2]*host
	// blows counts their beginnings and their ends, so it is odd during one.
	blows atomic.Int64
}

// A host runs one replica. Clients reach it over one link, and it reaches Kafka and Vault over another.
type host struct {
	*rig.Replica
	network       *weirtest.Namespace
	address, skew string
}

func startSite(t *testing.T) *site {
	s := &site{t: t, vault: weirtest.StartVault(t)}
	binary := buildWithClock(t)
	s.kafka = weirtest.StartKafka(t, weirtest.KafkaOptions{Brokers: brokers, Set: map[string]string{
		"min.insync.replicas": "2", "broker.session.timeout.ms": "5000", "broker.heartbeat.interval.ms": "1000", "replica.lag.time.max.ms": "8000",
	}})
	s.vault.Write("transit/keys/weir", map[string]any{"type": "rsa-2048"})
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte(s.vault.Token("weir", "1h", false)), 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range s.hosts {
		network := weirtest.NewNamespace(t, append([]string{strings.TrimPrefix(s.vault.Address, "http://")}, s.kafka.Addrs...))
		s.hosts[i] = &host{network: network, address: network.Front(), skew: filepath.Join(t.TempDir(), "skew")}
	}
	first, second := s.hosts[0], s.hosts[1]
	s.Rig = rig.Start(t, rig.Options{
		Kafka: s.kafka, Process: true, Binary: binary, Hosts: []string{first.address, second.address}, Within: first.command(), Policy: policyFor(firstRule),
		Configure: func(c *node.Config) {
			c.Keys.KMS, c.Keys.Vault = "hashivault://weir", node.Vault{Address: s.vault.Address, TokenFile: token}
			c.Lease, c.Keys.CheckEvery = lease, 5*time.Second
			first.configure(c)
		},
	})
	first.Replica, second.Replica = s.Replica, s.AddReplicaWithin(second.command(), second.configure)
	return s
}

func (h *host) command() []string {
	return []string{"ip", "netns", "exec", h.network.Name, "env", "SKEW_FILE=" + h.skew}
}

func (h *host) configure(c *node.Config) {
	c.Gateway.Listen, c.Gateway.Advertise, c.Gateway.BrokerPortBase = h.address+":9192", h.address, 9200
	c.Control.Listen, c.Metrics.Listen = h.address+":9190", h.address+metricsPort
}

// followSkew is added to the command for this build alone.
const followSkew = `package main

import (
	"os"
	"strconv"
	"time"
)

func init() {
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			text, _ := os.ReadFile(os.Getenv("SKEW_FILE"))
			if seconds, err := strconv.ParseInt(string(text), 10, 64); err == nil {
				time.Skew.Store(seconds)
			}
		}
	}()
}
`

// buildWithClock builds weir with a time package whose wall clock can jump, while the monotonic one runs
// on. Linux has no such clock for one process, and Go reads it without the C library.
func buildWithClock(t *testing.T) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(err)
	dir, timeDir := t.TempDir(), filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	source, err := os.ReadFile(filepath.Join(timeDir, "time.go"))
	must(err)
	const reading = "sec, nsec, mono := runtimeNow()\n"
	if strings.Count(string(source), reading) != 1 {
		t.Fatal("this Go's time.Now is not as the campaign expects")
	}
	replace := map[string]string{}
	for path, text := range map[string]string{
		filepath.Join(timeDir, "time.go"):                        strings.Replace(string(source), reading, reading+"sec += Skew.Load()\n", 1),
		filepath.Join(timeDir, "skew.go"):                        "package time\nimport \"sync/atomic\"\nvar Skew atomic.Int64\n",
		filepath.Join(weirtest.Root(), "cmd", "weir", "skew.go"): followSkew,
	} {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		must(os.WriteFile(replace[path], []byte(text), 0o600))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	must(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	build := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", filepath.Join(dir, "weir"), "./cmd/weir")
	build.Dir = weirtest.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build weir: %v\n%s", err, out)
	}
	return filepath.Join(dir, "weir")
}
