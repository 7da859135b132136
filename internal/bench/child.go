package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirproxy/weir/internal/client"
)

const (
	readyTimeout = 5 * time.Minute // a peer may have to install itself
	stopTimeout  = 15 * time.Second
	maxReadyLine = 64 << 10
	keptLog      = 2 << 10
)

// A child is a process that prints one line of JSON once it listens.
type child struct {
	cmd    *exec.Cmd
	log    logTail
	exited chan struct{}
}

// startChild runs cmd, and reads its first line into ready.
func startChild(ctx context.Context, cmd *exec.Cmd, ready any) (*child, error) {
	c := &child{cmd: cmd, exited: make(chan struct{})}
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = stdout, &c.log, childAttributes(), time.Second
	err = cmd.Start()
	stdout.Close()
	if err != nil {
		out.Close()
		return nil, err
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // its log says more than its status
		out.Close()
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, fmt.Errorf("it was not ready within %v", readyTimeout))
	defer cancel()
	first := make(chan error, 1)
	go func() { // ends when out is closed
		lines := bufio.NewReaderSize(out, maxReadyLine)
		if line, err := lines.ReadSlice('\n'); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			first <- errors.New("it ended before it was ready")
		} else if json.Unmarshal(line, ready) != nil {
			first <- errors.New("its first line is not the JSON that says where it listens")
		} else {
			first <- nil
		}
		_, _ = lines.WriteTo(&c.log) // so that it never blocks on its output
	}()
	select {
	case err = <-first:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		c.stop()
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *child) pid() int { return c.cmd.Process.Pid }

// stop asks the child to end, and kills its process group if it does not.
func (c *child) stop() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		_ = syscall.Kill(-c.pid(), syscall.SIGKILL) // likewise
		<-c.exited
	}
}

// explain adds the end of the child's log to an error.
func (c *child) explain(err error) error {
	if log := c.log.String(); log != "" {
		return fmt.Errorf("%w; its log ends:%s", err, log)
	}
	return err
}

type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	l.text = l.text[max(len(l.text)-keptLog, 0):]
	return len(p), nil
}

func (l *logTail) String() (indented string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(string(l.text)) {
		indented += "\n  " + client.Printable([]byte(strings.TrimSpace(line)))
	}
	return indented
}
