package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func batch(user string, partition int32, from, to int64) record.Event {
	return record.Event{
		Kind: record.WasRead, User: user, Right: record.Read, Object: quotes, Peer: "192.0.2.1:4000",
		Count: int(to - from), Range: record.Range{Partition: partition, From: from, To: to},
	}
}

func TestBatchesThatTouchBecomeOneRangeWithoutAllocating(t *testing.T) {
	var g Gatherer
	var next int64
	if allocations := testing.AllocsPerRun(999, func() { g.Note(batch("bob", 3, next, next+10)); next += 10 }); allocations > 0 {
		t.Errorf("a batch takes %v allocations", allocations)
	}
	g.Note(batch("bob", 3, 20000, 20001))
	g.Note(batch("bob", 4, 10000, 10001))
	var got []string
	for _, e := range g.take() {
		got = append(got, fmt.Sprint(*e.Partition, *e.From, *e.To, e.Count))
	}
	if !slices.Equal(got, []string{"3 0 10000 10000", "3 20000 20001 1", "4 10000 10001 1"}) {
		t.Errorf("the ranges are %q", got)
	}
}

func TestEveryOffsetIsInSomeRangeAndExactRangesHoldNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var g Gatherer
		read := map[int64]bool{}
		for range random.IntN(100) {
			from := random.Int64N(1000)
			to := from + 1 + random.Int64N(9)
			for g.Note(batch("bob", 0, from, to)); from < to; from++ {
				read[from] = true
			}
		}
		entries := g.take()
		for offset := range int64(1010) {
			holds := func(e *Entry) bool { return *e.From <= offset && offset < *e.To }
			holdsExactly := func(e *Entry) bool { return holds(e) && e.Reason == "" }
			if len(entries) > maxRanges || read[offset] && !slices.ContainsFunc(entries, holds) || !read[offset] && slices.ContainsFunc(entries, holdsExactly) {
				t.Fatalf("offset %d (read: %v) is wrong in %d ranges", offset, read[offset], len(entries))
			}
		}
	}
}

func TestFloodOfDenialsIsCountedInFewEntriesAndCrowdsNobodyOut(t *testing.T) {
	const flood = 50_000
	var g Gatherer
	for i := range flood {
		g.Note(record.Event{Kind: record.Denied, User: "mallory", Object: record.Stream.Named(fmt.Sprint(i))})
		g.Note(record.Event{Kind: record.LoginFailed, User: fmt.Sprint(i), Reason: strings.Repeat("é", 1000)})
	}
	g.Note(record.Event{Kind: record.Denied, User: "bob", Object: quotes, Reason: "no grant"})
	entries, counts := g.take(), map[string]int64{}
	for _, e := range entries {
		if len(e.Reason) > maxReason+len("…") {
			t.Fatalf("a reason has %d bytes", len(e.Reason))
		}
		if counts[string(e.Kind)] += max(e.Events, 1); e.User == "mallory" {
			counts[e.User] += max(e.Events, 1)
		}
	}
	last := entries[len(entries)-1]
	if len(entries) > 2000 || counts["mallory"] != flood || counts["login failed"] != flood || last.User != "bob" || last.Reason != "no grant" {
		t.Errorf("%d entries count %v, and end with %+v", len(entries), counts, last)
	}
}

func TestChangeSaysWhatWasDoneAndHoldsNoCredential(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	password := map[string]catalog.Credential{"SCRAM-SHA-256": {StoredKey: []byte("stored")}}
	token := &catalog.Token{ID: record.ID{1}, Subject: "partner", Issuer: "olga", Expires: at, Scope: []record.Permit{{Right: record.Read, Object: quotes}}}
	before := must(catalog.Empty().Apply(
		catalog.Change{PutUser: &catalog.User{Name: "bob", Roles: []string{"a"}}},
		catalog.Change{PutStream: &catalog.Stream{Name: "quotes", Seal: catalog.SealRecord, OnInvalid: catalog.Halt, RequireSignatures: true}},
		catalog.Change{PutToken: token},
	))
	grant := &catalog.Grant{Right: record.Read, Object: quotes, To: record.User.Named("bob"), Terms: catalog.Terms{Expires: at}}
	for want, change := range map[string]catalog.Change{
		`alter user:bob altered: password set, roles ["admin"] (was ["a"])`: {PutUser: &catalog.User{Name: "bob", Roles: []string{"admin"}, Credentials: password}},
		`create role:b created: inherits ["a"]`:                             {PutRole: &catalog.Role{Name: "b", Inherits: []string{"a"}}},
		`alter stream:quotes altered: require_signatures unset (was true), seal "none" (was "record")`: {
			PutStream: &catalog.Stream{Name: "quotes", Seal: catalog.SealNone, OnInvalid: catalog.Halt},
		},
		`grant stream:quotes granted read to user:bob; expires "2026-01-02T03:04:05Z"`: {Grant: grant},
		`drop user:bob dropped`: {DropUser: "bob"},
		"revoke user:partner removed token " + token.ID.String() + " of olga, good until 2026-01-02T03:04:05Z, for read stream:quotes": {DropToken: token.ID},
	} {
		e := describeRevision("admin", at, before, []catalog.Change{change})[0]
		if got := fmt.Sprintf("%s %s %s", e.Right, e.Object, e.Reason); got != want || e.User != "admin" || e.Revision != 2 {
			t.Errorf("got %s by %s in revision %d\nwant %s", got, e.User, e.Revision, want)
		}
	}
}

func TestALongListOfRolesHidesNoNewOne(t *testing.T) {
	var roles []string
	for i := range 200 {
		roles = append(roles, fmt.Sprint("a-team-", i))
	}
	before := must(catalog.Empty().Apply(catalog.Change{PutUser: &catalog.User{Name: "bob", Roles: roles}}))
	for name, want := range map[string]string{"bob": `altered: roles gained ["admin"] and lost ["a-team-0"]`, "new": `"a-team-199" "admin"]`} {
		next := &catalog.User{Name: name, Roles: slices.Concat(roles[1:], []string{"admin"})}
		if got := describeRevision("eve", time.Now(), before, []catalog.Change{{PutUser: next}})[0].Reason; !strings.HasSuffix(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestAnExportHoldsNothingThatATerminalObeys(t *testing.T) {
	const name = "zoë\x1b\x7f\u009b2J\u202e\U000e0001"
	r := newSite(t).start("")
	r.deny(name)
	if file := r.export(time.Time{}); !strings.Contains(file, `"zoë\u001b\u007f\u009b2J\u202e\udb40\udc01"`) {
		t.Errorf("the export is %q", file)
	}
	if got := users(r.search(ofKind(record.Denied))); got != name {
		t.Errorf("the name comes back as %q", got)
	}
	wantProblem(t, r.problems(), "", "")
}

// BenchmarkNote is what the audit log adds to each batch that is read or written.
func BenchmarkNote(b *testing.B) {
	var g Gatherer
	inForce := func() (string, uint64) { return "sha256:0123456789abcdef", 7 }
	g.inForce.Store(&inForce)
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		g.Note(batch("bob", int32(i%16), i/16*100, i/16*100+100))
	}
}

// BenchmarkStoreEntries is the cost, off the hot path, of linking and sealing 100 entries.
func BenchmarkStoreEntries(b *testing.B) {
	r := newSite(b).start("")
	b.ReportAllocs()
	for b.Loop() {
		for partition := range int32(100) {
			r.Note(batch("bob", partition, 1_000_000, 1_000_100))
		}
		r.site.topic.values = nil
		r.site.must(r.flush(b.Context()))
	}
	b.ReportMetric(float64(len(r.site.topic.values[0]))/100, "stored-B/entry")
}
