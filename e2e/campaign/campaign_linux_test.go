package campaign

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

var (
	length  = flag.Duration("for", 0, "how long the campaign lasts")
	seed    = flag.Uint64("seed", 1, "chooses the faults")
	keep    = flag.String("keep", "", "a `folder` for the history and the replicas' logs")
	recheck = flag.String("recheck", "", "check the history in this `file`, and run nothing")
)

const (
	patience = 3 * time.Minute
	// warmAfter is how long a campaign must be for its second quarter to find the replica warm.
	warmAfter = 10 * time.Minute
)

func TestCampaign(t *testing.T) {
	var events []event
	switch {
	case *recheck != "":
		var err error
		if events, err = load(*recheck); err != nil {
			t.Fatal(err)
		}
	case *length == 0:
		t.Skip("a campaign runs only when asked: go test ./e2e/campaign -v -timeout 1h -for 30m")
	default:
		t.Logf("seed %d, for %v", *seed, *length)
		events = startSite(t).campaign()
	}
	judge(t, events)
}

func (s *site) campaign() []event {
	s.recorder = &recorder{start: time.Now()}
	ctx, cancel := context.WithCancel(s.t.Context())
	var writing, tending, reading sync.WaitGroup
	tended := make(chan struct{})
	stopTending := sync.OnceFunc(func() { close(tended) })
	finish := func() { cancel(); stopTending(); writing.Wait(); tending.Wait(); reading.Wait() }
	s.t.Cleanup(s.keepEvidence) // after the verdict
	defer finish()

	writers, readers, final := s.prepare()
	var written atomic.Bool
	for _, w := range writers {
		writing.Go(func() { w.run(ctx, &written) })
	}
	for _, r := range readers {
		reading.Go(func() { r.run(ctx) })
	}
	steward := &steward{site: s, random: rand.New(rand.NewPCG(*seed, 1)), rule: firstRule, granted: true}
	for i, h := range s.hosts {
		steward.admins[i] = s.Admin.At(h.Replica).Control()
	}
	s.await("a first masked row", func(context.Context) bool { return readers[0].hasReached([]*write{{Stream: signedStream, N: 12}}) })
	tending.Go(func() { steward.run(ctx, tended) })
	tending.Go(func() { s.sample(ctx, tended) })

	s.strike(rand.New(rand.NewPCG(*seed, 0)), *length, writers)

	stopTending()
	s.awaitAll("the last change", &tending)
	written.Store(true)
	s.awaitAll("the last writes", &writing)
	reading.Go(func() { final.run(ctx) })
	last := s.lastWrites()
	for _, r := range append(readers, final) {
		// The checker says what is missing.
		s.poll(func(context.Context) bool { return r.hasReached(last) })
	}
	finish()
	s.checkStores()
	return s.events
}

func (s *site) prepare() (writers []*writer, readers []*reader, final *reader) {
	both := func(u *rig.User, first int) *rig.User { return u.At(s.hosts[first].Replica, s.hosts[1-first].Replica) }
	source := s.User("source")
	for i, stream := range streams {
		settings := api.Settings{Owner: source.Name, Partitions: partitions, Content: new("n BIGINT, region STRING, secret STRING")}
		options := kafka.ClientOptions(both(source, i%2).Endpoint())
		switch stream {
		case signedStream:
			settings.Signatures, options = api.Required, []kgo.Opt{kgo.SeedBrokers(both(source, 1).Sidecar())}
		case batchStream:
			settings.Seal = "batch"
		case transactionStream:
			options = append(options, kgo.TransactionalID(s.Name("writer")), kgo.TransactionTimeout(20*time.Second))
		}
		_, err := s.Admin.Control().CreateStream(s.Context(), api.CreateStream{Name: stream, Replication: brokers, Settings: settings})
		s.Must(err)
		writers = append(writers, &writer{recorder: s.recorder, stream: stream, options: options, random: rand.New(rand.NewPCG(*seed, uint64(2+i)))})
	}
	s.allow(append(firstRule.rights(), right{limitedReader, regions[0]})...)
	s.allow(slices.Concat(everything(fullReader), everything(guestReader), everything(queryReader), everything(finalReader))...)
	full := s.User(fullReader, "read stream:*", "execute operator:*", "create query:copy")
	_, err := full.Control().CreateQuery(s.Context(), api.CreateQuery{
		Name: "copy", Text: "SELECT n, region, secret, @stream AS stream, @partition AS `partition`, @offset AS `offset` FROM `" + signedStream + "`",
	})
	s.Must(err)
	return writers, []*reader{
		s.newReader(limitedReader, both(s.User(limitedReader, "read stream:*"), 0), streams...),
		s.newReader(guestReader, both(s.User(guestReader, "read stream:*"), 1), streams...),
		s.newReader(outsider, both(s.User(outsider, "discover stream:*"), 0), streams...),
		s.newReader(fullReader, both(full, 1), streams...),
		s.newReader(queryReader, both(full, 0), "copy"),
	}, s.newReader(finalReader, full.At(s.hosts[1].Replica), streams...)
}

func (s *site) poll(holds func(context.Context) bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		held := holds(ctx)
		if cancel(); held {
			return true
		}
	}
	return false
}

func (s *site) await(what string, holds func(context.Context) bool) {
	if !s.poll(holds) {
		s.t.Fatalf("at %v, still waiting for %s", s.now(), what)
	}
}

func (s *site) awaitAll(what string, group *sync.WaitGroup) {
	var done atomic.Bool
	go func() { group.Wait(); done.Store(true) }()
	s.await(what, func(context.Context) bool { return done.Load() })
}

func (s *site) lastWrites() (last []*write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kinds := map[recordID]*write{}
	for _, e := range s.events {
		if w := e.Write; w != nil && w.Outcome == acknowledged {
			kinds[recordID{w.Stream, w.N % (partitions * len(regions))}] = w
		}
	}
	return slices.Collect(maps.Values(kinds))
}

func (s *site) sample(ctx context.Context, stop <-chan struct{}) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	for ticks := time.Tick(2 * time.Second); ctx.Err() == nil; {
		select {
		case <-stop:
			return
		case <-ticks:
		}
		res, err := client.Get("http://" + s.hosts[0].address + metricsPort + "/metrics")
		if err != nil {
			continue // it is paused
		}
		text, _ := io.ReadAll(res.Body)
		res.Body.Close()
		var now sample
		for name, value := range map[string]*float64{"go_goroutines": &now.Goroutines, "go_memstats_heap_alloc_bytes": &now.Heap, "process_open_fds": &now.Files} {
			_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
			_, _ = fmt.Sscan(rest, value) // one that is cut short is left out
		}
		if now.Goroutines*now.Heap*now.Files > 0 {
			s.add(event{Sample: &now})
		}
	}
}

// checkStores looks for plaintext on the brokers' disks and in the logs, and has Weir verify what it stored.
func (s *site) checkStores() {
	size := 0
	s.Must(filepath.WalkDir(s.kafka.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".log" {
			stored, _ := os.ReadFile(path) // the brokers may delete one meanwhile
			if strings.Contains(path, signedStream+"-") {
				size += len(stored)
			}
			if bytes.Contains(stored, []byte(secretPrefix)) {
				s.t.Errorf("%s holds plaintext", path)
			}
		}
		return nil
	}))
	if size == 0 {
		s.t.Error("the brokers' files were not found")
	}
	for i, h := range s.hosts {
		if strings.Contains(h.Log(), secretPrefix) {
			s.t.Errorf("the log of replica %d holds a payload", i+1)
		}
	}
	report, err := s.Admin.Control().VerifyAudit(s.Context())
	if err != nil || len(report.Problems) > 0 {
		s.t.Errorf("the audit log does not verify: %v %v", err, report.Problems)
	}
}

func (s *site) keepEvidence() {
	if *keep == "" && !s.t.Failed() {
		return
	}
	dir := *keep
	if dir == "" {
		dir = filepath.Join(os.TempDir(), fmt.Sprint("weir-campaign-", os.Getpid()))
	}
	s.Must(os.MkdirAll(dir, 0o700))
	s.Must(save(filepath.Join(dir, "history.jsonl"), s.events))
	for i, h := range s.hosts {
		s.Must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("replica-%d.log", i+1)), []byte(h.Log()), 0o600))
	}
	s.t.Logf("the history, which begins at %s, and the logs are in %s", s.start.UTC().Format(time.RFC3339), dir)
}

func judge(t *testing.T, events []event) {
	faults, troubles, total := map[string]int{}, map[string]int{}, 0
	for _, e := range events {
		if kind, _, _ := strings.Cut(e.Fault, ":"); kind != "" {
			faults[kind]++
			total++
		}
		if e.Trouble != "" {
			troubles[fmt.Sprintf("%.70s", e.Trouble)]++
		}
	}
	for _, trouble := range slices.SortedFunc(maps.Keys(troubles), func(a, b string) int { return cmp.Compare(troubles[b], troubles[a]) })[:min(len(troubles), 15)] {
		t.Logf("%5d × %s", troubles[trouble], trouble)
	}
	v, lasted := check(events), events[len(events)-1].At
	t.Logf("in %v: faults %v; writes %v; %d reads; %d times a row or field was written while hidden", lasted.Round(time.Second), faults, v.writes, v.reads, v.hidden)
	if time.Duration(total) < 100*lasted/(30*time.Minute) || v.hidden == 0 {
		t.Errorf("with %d faults, and %d rows or fields to hide, that shows little", total, v.hidden)
	}
	for kind, violations := range v.violations {
		t.Errorf("%d %s, such as:\n%s", len(violations), kind, strings.Join(violations[:min(len(violations), 5)], "\n"))
	}
	early, late, flat := growth(events)
	t.Logf("the replica that was never killed had %.0f, then %.0f goroutines; %.0f, then %.0f open files; a heap of %.1f, then %.1f MB",
		early.Goroutines, late.Goroutines, early.Files, late.Files, early.Heap/1e6, late.Heap/1e6)
	if !flat && lasted >= warmAfter {
		t.Error("that is not flat")
	}
	if !t.Failed() {
		catchesPlants(t, events)
	}
}
