package weirtest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A Namespace is a host of its own, on a link to the test's that can be cut.
type Namespace struct {
	Name string

	t     testing.TB
	delay atomic.Int64
}

// NewNamespace makes one in which some of the test's loopback addresses work too, by way of the link.
func NewNamespace(t testing.TB, addresses []string) *Namespace {
	t.Helper()
	if Need(t, "ip"); os.Geteuid() != 0 {
		lacking(t, "only root can make a network namespace")
	}
	n := &Namespace{Name: "weir" + strings.ToLower(rand.Text()[:6]), t: t}
	n.ip("netns add " + n.Name)
	t.Cleanup(func() { n.ip("netns delete " + n.Name) })
	n.ip("-netns " + n.Name + " link set lo up")
	outer, _ := n.link(n.Name, "uplink")
	for _, address := range addresses {
		_, port, _ := net.SplitHostPort(address)
		across := net.JoinHostPort(outer, port)
		l, err := net.Listen("tcp", across)
		n.forward(l, err, func() (net.Conn, error) { return net.Dial("tcp", address) })
		l, err = inside(n, func() (net.Listener, error) { return net.Listen("tcp", address) })
		n.forward(l, err, func() (net.Conn, error) {
			return inside(n, func() (net.Conn, error) { return net.Dial("tcp", across) })
		})
	}
	return n
}

// link joins the namespace to the test's, and returns the addresses of both ends.
func (n *Namespace) link(outside, inside string) (outer, inner string) {
	var subnet [2]byte
	rand.Read(subnet[:])
	outer, inner = fmt.Sprintf("198.18.%d.%d", subnet[0], subnet[1]&^3+1), fmt.Sprintf("198.18.%d.%d", subnet[0], subnet[1]&^3+2) // set aside for tests
	n.ip("link add " + outside + " type veth peer name " + inside + " netns " + n.Name)
	n.t.Cleanup(func() { n.ip("link delete " + outside) })
	n.ip("address add " + outer + "/30 dev " + outside)
	n.ip("-netns " + n.Name + " address add " + inner + "/30 dev " + inside)
	n.ip("-netns " + n.Name + " link set " + inside + " up")
	n.ip("link set " + outside + " up")
	return outer, inner
}

// Front adds a second link, which Cut and Slow leave alone, and returns the namespace's address on it.
func (n *Namespace) Front() string {
	_, inner := n.link(n.Name+"f", "front")
	return inner
}

// Slow holds up each piece of up to 32 KiB on each connection over the link, either way.
func (n *Namespace) Slow(by time.Duration) { n.delay.Store(int64(by)) }

type slowWriter struct {
	io.Writer
	delay *atomic.Int64
}

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(w.delay.Load()) / 2) // it passes two forwarders
	return w.Writer.Write(p)
}

func (n *Namespace) ip(command string) {
	n.t.Helper()
	if out, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		n.t.Fatalf("ip %s: %v: %s", command, err, out)
	}
}

// Cut takes the link down. What is under way hangs, and goes on after Mend.
func (n *Namespace) Cut() { n.ip("link set " + n.Name + " down") }

// Mend undoes Cut.
func (n *Namespace) Mend() { n.ip("link set " + n.Name + " up") }

// inside makes a socket on a thread that is in the namespace, and that ends with its goroutine.
func inside[T any](n *Namespace, open func() (T, error)) (socket T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var file *os.File
		if file, err = os.Open("/run/netns/" + n.Name); err != nil {
			return
		}
		defer file.Close()
		if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}

func (n *Namespace) forward(l net.Listener, err error, dial func() (net.Conn, error)) {
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { l.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(slowWriter{to, &n.delay}, from) // either end may hang up
		to.Close()
	}
	go func() {
		for from, err := l.Accept(); err == nil; from, err = l.Accept() {
			go func() {
				defer from.Close()
				if to, err := dial(); err == nil {
					go pass(to, from)
					pass(from, to)
				}
			}()
		}
	}()
}
