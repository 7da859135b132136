package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
)

// A Replica is one gateway. It keeps its addresses across restarts.
type Replica struct {
	Bootstrap string // host:port
	Control   string // a URL
	Config    *node.Config
	// Within, for a replica that is a process, is a command that runs it, such as "ip netns exec NAME".
	Within []string

	rig     *Rig
	log     logBuffer
	node    *node.Node
	process *exec.Cmd
}

// AddReplica starts a further replica. Edits to its config come after the rig's own.
func (r *Rig) AddReplica(edits ...func(*node.Config)) *Replica {
	r.t.Helper()
	return r.AddReplicaWithin(nil, edits...)
}

// AddReplicaWithin is AddReplica for one that a command runs.
func (r *Rig) AddReplicaWithin(command []string, edits ...func(*node.Config)) *Replica {
	r.t.Helper()
	config, err := node.LoadConfig(r.config)
	r.Must(err)
	config.StateDir, config.Gateway.Drain = r.t.TempDir(), 2*time.Second
	if k := r.options.Kafka; k != nil && k.User != "" {
		config.Upstream.SASL.User, config.Upstream.SASL.PasswordFile = k.User, filepath.Join(k.Dir, "admin.password")
	}
	for _, edit := range append([]func(*node.Config){r.options.Configure}, edits...) {
		if edit != nil {
			edit(config)
		}
	}
	replica := &Replica{rig: r, Config: config, Within: command}
	r.t.Cleanup(func() {
		replica.Stop()
		if log := replica.Log(); r.t.Failed() {
			r.t.Logf("the end of the gateway's log:\n%s", log[max(0, len(log)-8000):])
		} else if strings.Contains(log, "a bug in Weir") {
			r.t.Errorf("the gateway panicked:\n%s", log)
		}
	})
	r.Must(replica.Start())
	return replica
}

// Start starts a replica that was stopped or killed.
func (p *Replica) Start() (err error) {
	if p.rig.options.Process {
		err = p.startProcess()
	} else if p.node, err = node.Start(p.rig.Context(), p.Config, p.Config.Log.Logger(&p.log)); err == nil {
		p.Bootstrap, p.Control = p.node.Bootstrap, p.node.Control
	}
	if err == nil {
		p.Config.Control.Listen = strings.TrimPrefix(p.Control, "https://")
	}
	return err
}

func (p *Replica) startProcess() error {
	text, err := yaml.Marshal(p.Config)
	if err != nil {
		return err
	}
	path := filepath.Join(p.Config.StateDir, "weir.yaml")
	if err := os.WriteFile(path, bytes.ReplaceAll(text, []byte("'[secret]'"), []byte(`""`)), 0o600); err != nil {
		return err
	}
	binary := p.rig.options.Binary
	if binary == "" {
		binary = Binary(p.rig.t)
	}
	command := append(slices.Clone(p.Within), binary, "serve", "--json", "-c", path)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &p.log
	var ready struct{ Bootstrap, Control string }
	if err := startUntilReady(cmd, &ready); err != nil {
		return fmt.Errorf("%w:\n%s", err, p.Log())
	}
	p.process, p.Bootstrap, p.Control = cmd, ready.Bootstrap, ready.Control
	return nil
}

// startUntilReady reads the line of JSON that a command prints once it listens.
func startUntilReady(cmd *exec.Cmd, ready any) error {
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	line, err := bufio.NewReader(out).ReadBytes('\n')
	if err != nil {
		return fmt.Errorf("%s did not start: %w", cmd.Args[1], errors.Join(err, cmd.Wait()))
	}
	return json.Unmarshal(line, ready)
}

// Stop drains the replica, as SIGTERM does.
func (p *Replica) Stop() {
	if p.node != nil {
		p.node.Close()
		p.node = nil
	}
	p.signal(syscall.SIGTERM)
}

// Kill ends a replica that is a process, as kill -9 does.
func (p *Replica) Kill() {
	if !p.rig.options.Process {
		p.rig.t.Fatal("only a replica started with Options.Process can be killed")
	}
	p.signal(syscall.SIGKILL)
}

func (p *Replica) signal(s syscall.Signal) {
	if p.process != nil {
		_ = p.process.Process.Signal(s) // it may have exited already
		_ = p.process.Wait()
		p.process = nil
	}
}

// PID is the process id of a replica that is a process.
func (p *Replica) PID() int { return p.process.Process.Pid }

// Log is all that the replica has logged.
func (p *Replica) Log() string { return p.log.String() }

// AwaitLog waits for a line of the log that holds all of the parts, and returns it.
func (p *Replica) AwaitLog(parts ...string) (found string) {
	p.rig.t.Helper()
	weirtest.Eventually(p.rig.t, fmt.Sprintf("a line of the log with %q", parts), func() bool {
	lines:
		for line := range strings.Lines(p.Log()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			found = line
			return true
		}
		return false
	})
	return found
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Binary returns the path of the weir command, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build goes through "go tool", which keeps the executable in Go's own cache and so
// leaves nothing to clean up.
var build = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "tool", "-n", "weir")
	cmd.Dir = weirtest.Root()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	// The first call fills the cache, and may name a temporary file; the second names the cached one.
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("cannot build weir: %w\n%s", err, &stderr)
	}
	cached := exec.Command("go", cmd.Args[1:]...)
	cached.Dir = cmd.Dir
	path, err := cached.Output()
	return strings.TrimSpace(string(path)), err
})
