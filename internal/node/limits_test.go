package node

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
)

// A pipeListener accepts connections in memory, on which a test's clock can run.
type pipeListener struct {
	conns chan net.Conn
	close sync.Once
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Close() error {
	l.close.Do(func() { close(l.conns) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// send connects, and delivers all that the server says until it closes the connection.
func (l *pipeListener) send(text string) <-chan string {
	client, server := net.Pipe()
	l.conns <- server
	said := make(chan string, 1)
	go func() { _, _ = io.WriteString(client, text) }() // the server may close before it has all
	go func() {
		all, _ := io.ReadAll(client)
		said <- string(all)
	}()
	synctest.Wait()
	return said
}

func servingInMemory(t *testing.T, test func(*testing.T, *Node, *pipeListener)) {
	synctest.Test(t, func(t *testing.T) {
		n := &Node{config: new(Config), log: zap.NewNop(), metrics: prometheus.NewRegistry()}
		defer n.Close()
		test(t, n, &pipeListener{conns: make(chan net.Conn, 100)})
	})
}

func requestFor(path string, headers ...string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: weir\r\n" + strings.Join(append(headers, "\r\n"), "\r\n")
}

func wantClose(t *testing.T, said <-chan string, after time.Duration, words string) {
	t.Helper()
	start := time.Now()
	if got := <-said; !strings.Contains(got, words) || time.Since(start).Truncate(time.Second) != after {
		t.Errorf("got %.80q and a close after %v, want %q and %v", got, time.Since(start), words, after)
	}
}

func TestMetricsConnectionsPastTheLimitWaitUntilSilentOnesAreClosed(t *testing.T) {
	servingInMemory(t, func(t *testing.T, n *Node, l *pipeListener) {
		n.answerScrapes(l)
		scrape := requestFor("/metrics", "Connection: close")
		wantClose(t, l.send(requestFor("/metrics")), 10*time.Second, "200 OK")
		for range 31 {
			l.send("")
		}
		wantClose(t, l.send(scrape), 0, "200 OK")
		l.send("")
		wantClose(t, l.send(scrape), 10*time.Second, "200 OK")
	})
}

func TestAFifthScrapeAtOnceIsRefused(t *testing.T) {
	servingInMemory(t, func(t *testing.T, n *Node, l *pipeListener) {
		gathered := make(chan struct{})
		n.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "slow"}, func() float64 { <-gathered; return 0 }))
		n.answerScrapes(l)
		scrape := requestFor("/metrics", "Connection: close")
		for range 4 {
			defer wantClose(t, l.send(scrape), 0, "200 OK")
		}
		defer close(gathered)
		wantClose(t, l.send(scrape), 0, "503 Service Unavailable")
	})
}

func TestTheControlAPIClosesASlowOrIdleConnectionAndRefusesVastHeaders(t *testing.T) {
	servingInMemory(t, func(t *testing.T, n *Node, l *pipeListener) {
		n.serveHTTP("control", l, controlServer(http.NotFoundHandler()))
		wantClose(t, l.send("GET / HTTP/1.1\r\n"), 10*time.Second, "")
		wantClose(t, l.send(requestFor("/", "Padding: "+strings.Repeat("x", 63<<10))), time.Minute, "404 Not Found")
		wantClose(t, l.send(requestFor("/", "Padding: "+strings.Repeat("x", 69<<10))), 0, "431 Request") // net/http allows 4 KiB more
	})
}

func TestLimitsCannotBeSetOutsideTheirRanges(t *testing.T) {
	for setting, want := range map[string]string{
		"idle: 999ms": `"limits.idle" is 999ms`, "stall: 999ms": `"limits.stall" is 999ms`,
		"batch: 1023": "at least 1KiB", "request: 2GiB, buffers: 4GiB": "at most 1GiB",
	} {
		if _, err := LoadConfig(configIn(t, leastConfig+"limits: {"+setting+"}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}
