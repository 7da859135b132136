package embedded_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

const childDir = "WEIR_TEST_EMBEDDED_DIR"

// TestMain doubles as a broker process that a test can kill.
func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		b, err := embedded.Start(embedded.Options{Dir: dir, Brokers: 2})
		if err != nil {
			panic(err)
		}
		fmt.Println(strings.Join(b.Addrs(), ","))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func values(t *testing.T, log record.Log, from int64) (got []string) {
	must(log.Read(t.Context(), from, func(e record.Entry) error {
		got = append(got, string(e.Value))
		clear(e.Value)
		return nil
	}))
	return got
}

func TestAcknowledgedEntriesSurviveKill(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for range 3 {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), childDir+"="+dir)
		must(child.StdinPipe())
		out := bufio.NewReader(must(child.StdoutPipe()))
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		addrs := strings.Split(strings.TrimSpace(must(out.ReadString('\n'))), ",")
		cluster := must(kafka.Connect(t.Context(), wire.Endpoint{Seeds: addrs}))
		log := must(cluster.Log(t.Context(), "kept", false))
		if got := values(t, log, 0); !slices.Equal(got, want) {
			t.Errorf("after the kill: %q, want %q", got, want)
		}
		for range 20 {
			want = append(want, strconv.Itoa(len(want)))
			must(log.Append(t.Context(), nil, []byte(want[len(want)-1])))
		}
		_ = child.Process.Kill()
		_ = child.Wait()
		cluster.Close()
	}
}

func TestBrokersListenOnLoopback(t *testing.T) {
	b := must(embedded.Start(embedded.Options{}))
	defer b.Close()
	if addrs := b.Addrs(); len(addrs) != 1 || !strings.HasPrefix(addrs[0], "127.0.0.1:") {
		t.Errorf("listens on %q", addrs)
	}
	if _, err := embedded.Start(embedded.Options{Brokers: 2, Ports: []int{0}}); err == nil {
		t.Error("two brokers started on one port")
	}
}

func TestMemoryLogKeepsItsOwnCopies(t *testing.T) {
	log, buffer := embedded.NewLog(), []byte("a")
	must(log.Append(t.Context(), nil, buffer))
	buffer[0] = 'b'
	must(log.Append(t.Context(), nil, buffer))
	values(t, log, 0)
	if got := values(t, log, 0); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestMemoryLogWaitsUntilItReachesPastTheOffset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, done := embedded.NewLog(), make(chan error, 1)
		go func() { done <- log.Wait(t.Context(), 1) }()
		must(log.Append(t.Context(), nil, nil))
		if synctest.Wait(); len(done) > 0 {
			t.Fatal("returned early")
		}
		must(log.Append(t.Context(), nil, nil))
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := log.Wait(ctx, 2); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
