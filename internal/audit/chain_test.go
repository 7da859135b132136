package audit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// running runs the replicas for a time, and then stops them.
func running(t *testing.T, d time.Duration, replicas ...replica) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	for i, r := range replicas {
		go func() {
			time.Sleep(time.Duration(i) * 2500 * time.Millisecond)
			r.Run(ctx)
		}()
	}
	<-ctx.Done()
	synctest.Wait()
}

func TestEntriesAreStoredSealedAndSignedWithoutBeingAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.revision.Store(7)
		r := s.start("")
		go r.Run(t.Context())
		r.Note(record.Event{Kind: record.LoggedIn, User: "someone-in-particular"})
		time.Sleep(11 * time.Second)

		reader := s.start("")
		if e := reader.search(ofKind(record.LoggedIn)); len(e) != 1 || e[0].Bundle != "bundle-1" || e[0].Revision != 7 {
			t.Errorf("found %+v", e)
		}
		if chain := must(reader.Verify(t.Context())).Chains[0]; chain.Entries != 3 || chain.Unsigned != 0 || chain.Stopped {
			t.Errorf("the chain is %+v", chain)
		}
		if bytes.Contains(slices.Concat(s.topic.values...), []byte("someone")) {
			t.Error("the broker can read the log")
		}
	})
}

func TestNothingIsLostOrDoubledWhileTheBrokerIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		r := s.start("")
		go r.Run(t.Context())
		for second := range 60 {
			s.topic.away.Store(second > 5 && second < 30)
			s.topic.lostAnswers.Store(second >= 30 && second < 40)
			for i := range 100 {
				r.Note(record.Event{Kind: record.Denied, User: "mallory", Object: record.Stream.Named(fmt.Sprint(second, "-", i))})
			}
			time.Sleep(time.Second)
		}
		var denials int64
		for q := ofKind(record.Denied); ; {
			page := must(r.Search(t.Context(), q))
			for _, e := range page.Entries {
				denials += max(e.Events, 1)
			}
			if q.After = page.Next; page.Next == "" {
				break
			}
		}
		if faults := r.search(ofKind(record.Fault)); denials != 6000 || len(faults) == 0 {
			t.Errorf("the log has %d denials, and the faults %+v", denials, faults)
		}
		wantProblem(t, r.problems(), "", "")
	})
}

func TestWhatTheBrokerDidNotTakeAtShutdownIsStoredAtTheNextStart(t *testing.T) {
	s, memory := newSite(t), filepath.Join(t.TempDir(), "audit")
	first := s.start(memory)
	s.topic.away.Store(true)
	first.Note(record.Event{Kind: record.Denied, User: "last-minute"})
	if err := first.Close(t.Context()); err == nil || !strings.Contains(err.Error(), memory) {
		t.Errorf("closing gave %v", err)
	}
	s.topic.away.Store(false)
	second := s.start(memory)
	report := must(second.Verify(t.Context()))
	if got := users(second.search(ofKind(record.Denied))); got != "last-minute" || len(report.Problems) > 0 || !report.Chains[0].Stopped {
		t.Errorf("found %q in %+v", got, report)
	}
}

func TestDamagedMemoryIsAuditedAndStopsNothing(t *testing.T) {
	s, memory := newSite(t), filepath.Join(t.TempDir(), "audit")
	s.must(os.WriteFile(memory, []byte(`{"v":1,"hea`), 0o600))
	if faults := s.start(memory).search(ofKind(record.Fault)); len(faults) != 1 || !strings.Contains(faults[0].Reason, "damaged") {
		t.Errorf("the faults are %+v", faults)
	}
}

func TestChangeThatItsReplicaNeverAuditedIsRecoveredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		actors := []string{"first", "killed", "third"}
		before := func(i int) *catalog.State { return &catalog.State{Revision: uint64(i)} }
		changes := []catalog.Change{{DropUser: "bob"}}
		s.history = func(_ context.Context, visit func(string, time.Time, *catalog.State, []catalog.Change) error, wanted func(uint64) bool) (err error) {
			for i, actor := range actors {
				if err == nil && wanted(uint64(i+1)) {
					err = visit(actor, time.Now(), before(i), changes)
				}
			}
			return err
		}
		s.revision.Store(3)
		a, b := s.start(""), s.start("")
		a.NoteChange("first", before(0), changes)
		b.NoteChange("third", before(2), changes)
		running(t, time.Minute, a, b)

		// A replica that comes much later must not take the old changes for lost.
		s.start("").deny(slices.Repeat([]string{"filler"}, 2*firstLookBack)...)
		late := s.start("")
		running(t, time.Minute, late)
		got := late.search(ofKind(record.Changed))
		if users(got) != "first third killed" || got[2].Revision != 2 || !strings.HasSuffix(got[2].Reason, recovered) {
			t.Errorf("the changes are %+v", got)
		}
	})
}

func TestSearchChoosesAndPages(t *testing.T) {
	s := newSite(t)
	r := s.start("")
	r.deny("ann")
	middle := time.Now()
	r.Note(record.Event{Kind: record.LoggedIn, User: "bob", Token: "t1", Subject: "partner"})
	r.Note(record.Event{Kind: record.Denied, User: "anton", Object: record.TheCluster})
	r.Note(record.Event{Kind: record.Denied, User: "cat", Object: record.Stream.Named("notes")})
	r.sync()
	for want, q := range map[string]Query{
		"ann anton": {User: "an*"}, "bob": {User: "partner", Text: "t1"}, "anton": {Object: "cluster"}, "ann cat": {Object: "stream:*"},
		"ann": {Text: "grant"}, "bob anton cat": {Since: middle}, " ann": {Until: middle}, " ann bob anton cat": {},
	} {
		if got := users(r.search(q)); got != want {
			t.Errorf("%+v found %q, want %q", q, got, want)
		}
	}
	var pages []string
	for q := (Query{User: "*", Limit: 2}); len(pages) < 5; {
		page := must(r.Search(t.Context(), q))
		if pages, q.After = append(pages, users(page.Entries)), page.Next; page.Next == "" {
			break
		}
	}
	if !slices.Equal(pages, []string{"ann bob", "anton cat"}) {
		t.Errorf("the pages are %q", pages)
	}
	for _, q := range []Query{{Kinds: []record.EventKind{"denial"}}, {Object: "quotes"}, {After: "-1.0"}, {Limit: MaxPage + 1}, {Since: middle, Until: middle}} {
		if q.Check() == nil {
			t.Errorf("%+v passes", q)
		}
	}
}

func TestActivityJoinsRangesAcrossEntriesAndTokens(t *testing.T) {
	s := newSite(t)
	r := s.start("")
	read := func(user, subject string, from, to int64) {
		r.Note(record.Event{Kind: record.WasRead, User: user, Subject: subject, Token: subject, Object: quotes, Count: int(to - from), Range: record.Range{From: from, To: to}})
		r.sync()
	}
	read("bob", "", 0, 5)
	since := time.Now()
	read("bob", "", 20, 30)
	read("bob", "", 5, 10)
	read("olga", "bob", 10, 12)
	read("olga", "", 12, 20)
	if got := fmt.Sprint(must(r.Activity(t.Context(), "bob", since)).Read); got != "[{stream:quotes 0 17 [[5 12] [20 30]]}]" {
		t.Errorf("bob read %s", got)
	}
}
