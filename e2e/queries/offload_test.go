package queries

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record/progress"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const (
	mails    = 120_000
	watched  = "SELECT id, sender FROM {mail} WHERE sender IN ('user7@example.com', 'user8@example.com', 'user9@example.com')"
	bySender = "SELECT sender, SUM(size) AS total, COUNT(*) AS n FROM {mail} GROUP BY sender"
	mailSize = 0x1badcafe
)

// A farm is a lab with a worker called rented, and a backlog of mail that may go there. Its queries
// have a small share of the CPU, so that they are overloaded on any machine.
type farm struct {
	*lab
	mail string
	ann  *rig.User
	// ann sees so many events of each fill.
	seen, fills int
}

func newFarm(t *testing.T, dir string, w node.Worker, rego string) *farm {
	w.Credentials = filepath.Join(dir, node.WorkerGatewayFile)
	f := &farm{seen: mails, lab: newLab(t, rig.Options{
		Policy:    "package weir\nquotas contains {\"query_cpu\": 0.15} if input.principal.name == \"ann\"\n" + rego,
		Configure: func(c *node.Config) { c.Workers = node.Workers{"rented": &w} },
	})}
	f.mail = f.stream("mail", "id BIGINT, sender STRING, size BIGINT")
	f.ann = f.analyst("ann", f.mail)
	rig.Run(t, f.source, 0, "stream", "alter", f.mail, "--sites", "rented")
	return f
}

func (f *farm) fill(edit func(id int, r *kgo.Record)) {
	records := make([]*kgo.Record, mails)
	for id := range records {
		if records[id] = (&kgo.Record{Value: fmt.Appendf(nil, `{"id":%d,"sender":"user%d@example.com","size":%d}`, id, id*7919%300, mailSize)}); edit != nil {
			edit(id, records[id])
		}
	}
	f.sendRecords(f.mail, records...)
	f.fills++
}

// overload adds backlogs until one has had some effect. On a slow machine an answer may be late for the first.
func (f *farm) overload(q *query, edit func(int, *kgo.Record), holds func(*progress.Offload) bool) {
	f.t.Helper()
	for {
		if s := q.awaitEvents(f.fills * f.seen).Offload; s != nil && holds(s) {
			return
		} else if f.fills == 8 {
			f.t.Fatalf("%s: %+v", q.name, s)
		}
		f.fill(edit)
	}
}

func spared(s *progress.Offload) bool { return s.Spared > 0 && s.Drops == 0 }

func offloaded(req *api.CreateQuery) {
	req.Offload = api.Offload{Worker: "rented", Objective: "1ms", Tolerance: "0s", MaxShare: new(1.0), Force: new(true)}
}

// agrees compares a query's results with those of a run that has no worker.
func (f *farm) agrees(q *query, text string) *progress.Offload {
	f.t.Helper()
	events := f.fills * f.seen
	status := q.awaitEvents(events)
	want, err := f.final(f.ann, text)
	f.Must(err)
	if text == bySender {
		f.equal(q.table(), slices.Sorted(slices.Values(want))...)
	} else {
		f.equal(rig.Values(q.records()), want...)
	}
	if status.Events != int64(events) || status.Errors > 0 {
		f.t.Errorf("its status is %+v", status)
	}
	return status.Offload
}

func workerFolder(t *testing.T) string {
	dir := t.TempDir()
	if err := node.InitWorker(dir, time.Now()); err != nil {
		t.Fatal(err)
	}
	return dir
}

// A tap has the keys of both ends, and so sees all that a true worker receives.
type tap struct {
	mu       sync.Mutex
	sessions []*bytes.Buffer
	// cutAfter, unless it is 0, is how many bytes of answers get through.
	cutAfter atomic.Int64
}

type tapped struct {
	*tap
	into *bytes.Buffer
}

func (t tapped) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.into.Write(b)
}

func newTap(t *testing.T, dir string) (_ *tap, address string) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	pair := func(name string) []tls.Certificate {
		c, err := tls.LoadX509KeyPair(filepath.Join(dir, name), filepath.Join(dir, name))
		must(err)
		c.Certificate = c.Certificate[:1]
		return []tls.Certificate{c}
	}
	credentials, err := node.ReadWorkerCredentials(filepath.Join(dir, node.WorkerFile))
	must(err)
	back, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	front, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: pair(node.WorkerFile)})
	must(err)
	t.Cleanup(func() { _ = front.Close() })
	p, asGateway := new(tap), &tls.Config{Certificates: pair(node.WorkerGatewayFile), InsecureSkipVerify: true}
	go func() { _ = engine.ServeWorker(t.Context(), back, credentials, func(string, error) {}) }()
	relay := func(gateway net.Conn) {
		defer gateway.Close()
		worker, err := tls.Dial("tcp", back.Addr().String(), asGateway)
		if err != nil {
			return
		}
		defer worker.Close()
		seen := new(bytes.Buffer)
		p.mu.Lock()
		p.sessions = append(p.sessions, seen)
		p.mu.Unlock()
		go func() { _, _ = io.Copy(io.MultiWriter(tapped{p, seen}, worker), gateway) }()
		if n := p.cutAfter.Load(); n > 0 {
			_, _ = io.CopyN(gateway, worker, n)
		} else {
			_, _ = io.Copy(gateway, worker)
		}
	}
	go func() {
		for gateway, err := front.Accept(); err == nil; gateway, err = front.Accept() {
			go relay(gateway)
		}
	}()
	return p, front.Addr().String()
}

func (p *tap) received() (sessions [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		sessions = append(sessions, bytes.Clone(s.Bytes()))
	}
	return sessions
}

// The circuit package's tests show that the key which is sent is not the secret one.
func TestAWorkerReceivesNoValueOrConstant(t *testing.T) {
	dir := workerFolder(t)
	tap, address := newTap(t, dir)
	f := newFarm(t, dir, node.Worker{Address: address}, "")
	f.fill(nil)
	for i, text := range []string{watched, watched, bySender} {
		q := f.create(f.ann, fmt.Sprint("ann.q", i), text, offloaded)
		f.overload(q, nil, spared)
		f.agrees(q, text)
		rig.Run(t, f.ann, 0, "query", "drop", q.name) // or the next would come to read with it
	}
	var sessions [][]byte
	compressor, _ := zstd.NewWriter(nil)
	for _, seen := range tap.received() {
		// Any five bytes turn up in some terabytes of noise, and these would in each event.
		for _, plain := range [][]byte{[]byte("example"), []byte("user7"), []byte("sender"), []byte(fmt.Sprint(mailSize)), binary.LittleEndian.AppendUint64(nil, mailSize)[:6]} {
			if bytes.Contains(seen, plain) {
				t.Errorf("the worker receives %q", plain)
			}
		}
		if len(seen) < 200_000 { // it ended before its first batch, as when a shard starts again
			continue
		}
		sessions = append(sessions, seen)
		// The senders repeat, and all sizes are equal. Only the unused bits of each number can be compressed.
		if packed := len(compressor.EncodeAll(seen, nil)); packed < len(seen)*85/100 {
			t.Errorf("what it receives can be compressed from %d bytes to %d", len(seen), packed)
		}
	}
	if len(sessions) < 3 {
		t.Fatalf("three queries sent batches in %d sessions", len(sessions))
	}
	// One query's circuit ends with its last root.
	if head := 60; bytes.Equal(sessions[0][:head], sessions[1][:head]) {
		t.Error("two sessions have the same roots")
	}
}

func TestAWorkerThatDiesHalfwayChangesNoResult(t *testing.T) {
	dir := workerFolder(t)
	tap, address := newTap(t, dir)
	tap.cutAfter.Store(200_000)
	f := newFarm(t, dir, node.Worker{Address: address}, "")
	f.fill(nil)
	q := f.create(f.ann, "ann.watch", watched, offloaded)
	f.overload(q, nil, func(s *progress.Offload) bool { return s.Drops > 0 })
	f.agrees(q, watched)
	f.AwaitLog("dropped the worker", "the connection broke")
}

func TestAWorkerIsStartedUnderOverloadAndStoppedAfterIt(t *testing.T) {
	dir := workerFolder(t)
	t.Setenv("WEIR_PASSPHRASE_OF_A_TEST", "hunter2")
	const script = `env > running; "$0" worker --credentials worker.pem --listen 127.0.0.1:0 --tethered <&0 & trap '' TERM; wait; mv running stopped`
	f := newFarm(t, dir, node.Worker{Command: []string{weirtest.Need(t, "bash"), "-c", script, rig.Binary(t)}, Dir: dir},
		`restricted if input.principal.name == "ann"
		visible if input.record.value.id < 100000
		masks contains {"field": "sender", "kind": "redact"} if { input.principal.name == "ann"; input.record.value.id < 50000 }`)
	q := f.create(f.ann, "ann.watch", watched, offloaded)
	q.await("a plan", func(s progress.Status) bool { return s.Offload != nil && s.Offload.Plan != nil })
	if _, err := os.Stat(filepath.Join(dir, "running")); err == nil {
		t.Error("it was started with no load")
	}
	f.seen = 100_000
	f.overload(q, nil, spared)
	f.agrees(q, watched)
	var environment []byte
	weirtest.Eventually(t, "the worker's end", func() bool { environment, _ = os.ReadFile(filepath.Join(dir, "stopped")); return environment != nil })
	if bytes.Contains(environment, []byte("hunter2")) {
		t.Error("the command has the gateway's secrets")
	}
	out, _ := rig.Run(t, f.ann, 0, "query", "show", q.name)
	weirtest.Says(t, out, "up to 100% to rented", " spared it ", "on a worker's core")
	rig.Run(t, f.ann, 0, "query", "alter", q.name, "--no-offload")
	q.await("no offload", func(s progress.Status) bool { return s.Offload == nil && s.Events == int64(f.fills*f.seen) })
}

func TestPolicyDecidesWhatMayGoToAWorker(t *testing.T) {
	dir := workerFolder(t)
	tap, address := newTap(t, dir)
	f := newFarm(t, dir, node.Worker{Address: address}, "")
	refused := func(u *rig.User, text string, flags []string, parts ...string) {
		t.Helper()
		_, complaint := rig.Run(t, u, 1, append([]string{"query", "create", f.Name(u.Name + ".q"), f.sql(text)}, flags...)...)
		weirtest.Says(t, complaint, parts...)
	}
	rented := []string{"--offload", "rented"}
	bob := f.User("bob", "execute operator:filter", "create query:"+f.Name("bob.*"), "read stream:"+f.mail)
	refused(bob, watched, rented, "operator:worker.rented")
	refused(f.ann, watched, []string{"--offload", "bought"}, "there is no worker", "rented")
	refused(f.ann, watched, []string{"--latency", "1s"}, "need a worker")
	refused(f.ann, watched, append(rented, "--latency", "0s"), "from 1ms")
	refused(f.ann, "SELECT id FROM {mail} WHERE size > 5", rented, "cannot offload", "= or IN")
	var many []byte
	for i := range 100 {
		many = fmt.Append(many, i, ",")
	}
	refused(f.ann, "SELECT id FROM {mail} WHERE id IN ("+string(many)+"-1)", append(rented, "--parameters", "small"), "need the depth 2", `choose "medium"`)
	plan, _ := rig.Run(t, f.ann, 0, "query", "run", "--offload", "rented", "EXPLAIN "+f.sql(watched))
	weirtest.Says(t, plan, "Offload to rented", "here; offloaded", "offloading does not pay")

	// The site is not cleared for what is secret.
	rig.Run(t, f.Admin, 0, "user", "alter", f.ann.Name, "--clearance", "secret")
	q := f.create(f.ann, "ann.secret", watched, offloaded)
	f.overload(q, func(_ int, r *kgo.Record) { with(r, "weir-label", "secret") }, func(s *progress.Offload) bool { return s.Batches > 0 })
	if s := f.agrees(q, watched); s.Spared > 0 {
		t.Errorf("%+v", s)
	}

	rig.Run(t, f.source, 0, "stream", "alter", f.mail, "--sites", "")
	refused(f.ann, watched, rented, "may not go to the worker", `has not listed the site "rented"`)
	q.await("the bar", func(s progress.Status) bool {
		return s.Offload.Reason == "none of its streams may go to the worker's site"
	})
	before := len(tap.received())
	f.fill(nil)
	if q.awaitEvents(f.fills * f.seen); len(tap.received()) > before || q.awaitEvents(0).Offload.Spared > 0 {
		t.Error("it has gone on offloading")
	}
}
