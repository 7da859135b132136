package interop

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A program is a process that a test watches while it runs.
type program struct {
	t           *testing.T
	in          io.WriteCloser
	out, errors transcript
	ended       chan struct{}
	status      error
}

// start runs a command until the test ends.
func start(t *testing.T, cmd *exec.Cmd) *program {
	t.Helper()
	p := &program{t: t, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.out, &p.errors
	var err error
	if p.in, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		p.status = cmd.Wait()
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		<-p.ended
		if t.Failed() {
			t.Logf("%s ended its output with:\n%s\nand its errors with:\n%s", cmd.Path, p.out.tail(), p.errors.tail())
		}
	})
	return p
}

func (p *program) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// await waits for a condition that the program must bring about before it ends.
func (p *program) await(what string, cond func() bool) {
	p.t.Helper()
	weirtest.Eventually(p.t, what, func() bool {
		ended, holds := p.hasEnded(), cond()
		if ended && !holds {
			p.t.Fatalf("the program ended (%v) before %s", p.status, what)
		}
		return holds
	})
}

// finish closes the program's input, waits for it to succeed, and returns its output.
func (p *program) finish() string {
	p.t.Helper()
	_ = p.in.Close() // it may have ended already
	weirtest.Eventually(p.t, "the program to end", p.hasEnded)
	if p.status != nil {
		p.t.Fatalf("the program failed: %v", p.status)
	}
	return p.out.String()
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return start(t, cmd).finish()
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *transcript) tail() string {
	text := s.String()
	return text[max(0, len(text)-3000):]
}

// lines splits at LF alone, as kcat does.
func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// onKafka starts a rig for a slow test that the embedded broker cannot serve.
func onKafka(t *testing.T, options rig.Options) *rig.Rig {
	t.Helper()
	weirtest.Slow(t)
	if os.Getenv("WEIR_TEST_BROKERS") == "" {
		t.Skip("this test needs Apache Kafka; set WEIR_TEST_BROKERS")
	}
	return rig.Start(t, options)
}
