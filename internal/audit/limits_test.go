package audit

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestEventsPastTheirAllowanceAreCountedInLessDetail(t *testing.T) {
	for _, c := range []struct {
		kind         record.EventKind
		users, limit int
	}{{record.LoggedIn, 1, 16_384}, {record.Denied, 100, 512}, {record.Denied, 1, 64}} {
		var g Gatherer
		for i := range c.limit + 10 {
			g.Note(record.Event{Kind: c.kind, User: fmt.Sprint(i % c.users), Object: quotes, Reason: fmt.Sprint("reason ", i)})
		}
		inFull, counted := 0, int64(0)
		for _, e := range g.take() {
			if counted += max(e.Events, 1); strings.HasPrefix(e.Reason, "reason ") {
				inFull++
			}
		}
		if inFull != c.limit || counted != int64(c.limit+10) {
			t.Errorf("%+v: %d are in full, and %d are counted", c, inFull, counted)
		}
	}
}

func TestLongTextsAreCutInAnEntry(t *testing.T) {
	var g Gatherer
	long := strings.Repeat("x", 2000)
	g.Note(record.Event{Kind: record.Denied, Object: record.Group.Named(long), Reason: long})
	if e, want := g.take()[0], long[:1100]+"…"; e.Reason != want || e.Object != "group:"+want {
		t.Errorf("the reason has %d bytes, and the object %d", len(e.Reason), len(e.Object))
	}
	grant := &catalog.Grant{Right: record.Read, Object: quotes, To: record.User.Named(strings.Repeat(long, 100))}
	if e := describeRevision("eve", time.Now(), catalog.Empty(), []catalog.Change{{Grant: grant}})[0]; len(e.Reason) != 128<<10+len("…") {
		t.Errorf("the change has %d bytes", len(e.Reason))
	}
}

// A slowTopic takes 8 seconds over each block, of which the first opens the chain.
type slowTopic struct{ *memoryTopic }

func (s slowTopic) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	return s.memoryTopic.Read(ctx, from, func(e record.Entry) error {
		time.Sleep(8 * time.Second)
		return visit(e)
	})
}

func TestAPageEndsAtItsSizeOrItsTimeAndSaysWhereToGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		r := s.start("")
		r.deny("a", "b", "c", "d")
		for i := range 1001 {
			r.Note(record.Event{Kind: record.LoggedIn, User: fmt.Sprint(i)})
		}
		r.sync()
		if page := must(r.Search(t.Context(), ofKind(record.LoggedIn))); len(page.Entries) != 1000 || page.Next == "" {
			t.Errorf("a page has %d entries, and goes on at %q", len(page.Entries), page.Next)
		}
		r.config.Topic = slowTopic{s.topic}
		if page := must(r.Search(t.Context(), ofKind(record.Denied))); users(page.Entries) != "a b" || page.Next == "" {
			t.Errorf("a slow page has %q, and goes on at %q", users(page.Entries), page.Next)
		}
	})
}

func TestVerifyListsAHundredProblemsAndCountsTheRest(t *testing.T) {
	s := newSite(t)
	r := s.start("")
	r.deny("ann")
	r.sync()
	for range 105 {
		must(s.topic.Append(t.Context(), nil, []byte("planted")))
	}
	if report := must(r.Verify(t.Context())); len(report.Problems) != 100 || report.Unlisted != 5 {
		t.Errorf("%d are listed, and %d are not", len(report.Problems), report.Unlisted)
	}
}

func TestAFileWithAVastLineIsNoExport(t *testing.T) {
	if _, err := VerifyFile(strings.NewReader(strings.Repeat("x", 16<<20+1)), otherKeys{}); !strings.Contains(fmt.Sprint(err), "line 1 is over the limit of 16777216") {
		t.Error(err)
	}
}

func TestAReportKeepsToItsLimitsAndLosesNoOffset(t *testing.T) {
	r := newSite(t).start("")
	for i := range 1005 {
		r.Note(record.Event{Kind: record.Changed, User: "bob", Peer: fmt.Sprintf("[2001:db8::%x]:4000", i+1)})
	}
	for i := range int64(20) {
		r.Note(record.Event{Kind: record.WasRead, User: "bob", Object: quotes, Count: 1, Range: record.Range{From: 10 * i, To: 10*i + 1}})
		r.site.must(r.flush(t.Context()))
	}
	a := must(r.Activity(t.Context(), "bob", time.Time{}))
	if len(a.Acts) != 1000 || a.Unlisted != 5 || len(a.Addresses) != 1000 {
		t.Errorf("it has %d changes, %d more, and %d addresses", len(a.Acts), a.Unlisted, len(a.Addresses))
	}
	if ranges := a.Read[0].Ranges; len(ranges) != 16 || ranges[0] != [2]int64{0, 41} || ranges[15] != [2]int64{190, 191} {
		t.Errorf("the ranges are %v", ranges)
	}
}
