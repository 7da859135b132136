package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/engine/internal/checkpoint"
	"github.com/weirproxy/weir/engine/internal/feed"
	"github.com/weirproxy/weir/engine/internal/state"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var seeking = catalog.Definition{Text: "DECLARE :v STRING; SELECT :v[k] AS v FROM [k: STRING]"}

// teamWith returns a shard with one team, which has come to these streams.
func teamWith(t *testing.T, streams ...checkpoint.Stream) (*shard, *team) {
	s := &Service{shares: newShares(1), cfg: Config{Events: func(record.Event) {}}}
	q := must(replan(&seeking))
	from := start(q, nil)
	from.Inputs[0].Streams = streams
	one := &team{cohort: s.newCohort(t.Context(), pipeline.Caller{}, q, nil, feed.Options{}, from)}
	return &shard{Service: s, ctx: t.Context(), teams: map[*team]struct{}{one: {}}, worked: map[*job]struct{}{}}, one
}

// metered gives work three queries that read together, during their turn and on a clock of the test's.
func metered(t *testing.T, work func(t *testing.T, a, b, c *meter)) {
	synctest.Test(t, func(t *testing.T) {
		h, team := teamWith(t)
		pool := state.NewPool(state.NewBudget(1<<20), "")
		defer func() { _ = pool.Close() }()
		query := func() *meter { return &meter{cohort: team.cohort, store: pool.NewStore(false)} }
		h.shares.turn(t.Context(), team.allowance, func(turn *turn) {
			team.turn = turn
			work(t, query(), query(), query())
		})
	})
}

func paceIs(t *testing.T, m *meter, want error) {
	t.Helper()
	if err := m.Pace(); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestOneEventMayCauseOnlySoManySteps(t *testing.T) {
	metered(t, func(t *testing.T, a, b, _ *meter) {
		a.paces = 1<<17 - 1
		paceIs(t, a, nil)
		paceIs(t, a, errTooMuchWork)
		paceIs(t, b, nil)
		a.cohort.round++
		paceIs(t, a, nil)
	})
}

func TestOneEventMayTakeTenSecondsOfAQueryAndTwentyOfThoseThatReadTogether(t *testing.T) {
	metered(t, func(t *testing.T, a, b, c *meter) {
		for _, step := range []struct {
			*meter
			takes time.Duration
			want  error
		}{{a, 10 * time.Second, nil}, {a, time.Second, errTooSlow}, {b, 9 * time.Second, nil}, {c, time.Second, errTooSlow}} {
			time.Sleep(step.takes)
			paceIs(t, step.meter, step.want)
		}
	})
}

func TestResultsAtOneMomentAreLimitedForAQueryAndForThoseThatReadTogether(t *testing.T) {
	metered(t, func(t *testing.T, a, b, c *meter) {
		give := func(m *meter, size int, want error) {
			t.Helper()
			m.gave(size)
			paceIs(t, m, want)
		}
		give(a, 256<<20, nil)
		give(a, 1, errTooManyRows)
		a.sent()
		give(a, 256<<20, nil)
		give(b, 256<<20, nil)
		give(c, 1, errTooManyRows)
	})
}

func TestAPoolHasAtMost16RunsOrItsQuota(t *testing.T) {
	for quota, most := range map[int]int{0: 16, 3: 3, 100: 16} {
		s := newShares(1)
		a := s.allow(policies.Limits{Pool: "a", Queries: quota})
		var end func()
		for range most {
			end = must(s.beginRun(a))
		}
		if _, err := s.beginRun(a); err == nil || !strings.Contains(err.Error(), fmt.Sprint(most, " runs under way")) {
			t.Errorf("with the quota %d: %v", quota, err)
		}
		end()
		must(s.beginRun(a))
	}
}

func TestACommitIsDueWithinTheIntervalOfItsLatencyClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, team := teamWith(t)
		for _, want := range []time.Duration{time.Second, 100 * time.Millisecond, 20 * time.Millisecond} {
			if h.flush(team); time.Until(h.commitAt) != want {
				t.Errorf("the class %v commits in %v", team.allowance.Latency, time.Until(h.commitAt))
			}
			team.allowance.Latency++
		}
	})
}

func TestAQueryWhoseOffsetsPassThreeMiBIsStopped(t *testing.T) {
	kib := checkpoint.Stream{Next: slices.Repeat([]int64{1e14}, 60)} // about
	for streams, stopped := range map[int]bool{2900: false, 3100: true} {
		h, team := teamWith(t, slices.Repeat([]checkpoint.Stream{kib}, streams)...)
		j := &job{meter: meter{cohort: team.cohort}, query: new(catalog.Query)}
		team.jobs = map[*job]struct{}{j: {}}
		if h.takePositions(); strings.Contains(j.progress.Stopped, "too many streams") != stopped {
			t.Errorf("at %d bytes the reason is %q", team.reached.Size(), j.progress.Stopped)
		}
	}
}

func TestAStatusListsAHundredStreamsThatDoNotMatchAndCutsTheirReasons(t *testing.T) {
	unmatched := slices.Repeat([]checkpoint.Stream{{Why: strings.Repeat("x", 1001)}}, 101)
	_, team := teamWith(t, append(unmatched, checkpoint.Stream{Name: "read", Next: []int64{0}})...)
	if got := team.position().Inputs[0].Streams; len(got) != 101 || got[100].Name != "read" || got[0].Why != strings.Repeat("x", 1000)+"…" {
		t.Errorf("it lists %d, the first with a reason of %d bytes", len(got), len(got[0].Why))
	}
}

type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAWebhookHasTenSecondsToAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const address = "https://hooks.invalid"
		s, began := &Service{cfg: Config{WebhookHosts: []string{address}, Transport: silence{}}}, time.Now()
		if err := s.post(t.Context(), address, "", nil); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 10*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestTheBreakerFollowsAtMost100000Objects(t *testing.T) {
	var b breaker
	for i := range 100_001 {
		b.judge(&deed{Object: fmt.Sprint(i)}, 1, nil, time.Unix(0, 0))
	}
	if len(b.streaks) != 100_000 || b.streaks["100000"] == nil {
		t.Errorf("it follows %d", len(b.streaks))
	}
}

func TestAuditEventsPast16MiBOfBacklogAreCountedAndLeftOut(t *testing.T) {
	w := auditWriter{bytes: 16 << 20}
	if w.add(new(catalog.Stream), []*audit.Entry{{}, {}, {}}); len(w.waiting) != 1 || w.dropped != 2 {
		t.Errorf("%d wait, and %d were left out", len(w.waiting), w.dropped)
	}
}

// asAdmin returns an admin's view of a catalog that has been edited, and a query of that admin's.
func asAdmin(t *testing.T, edit func(*catalog.State, *catalog.Query)) (viewer, *catalog.Query) {
	q := &catalog.Query{Name: "q", ID: record.ID{2}, Definition: seeking, Owner: record.Identity{Name: "root", Login: record.ByPassword}, OwnerID: record.ID{1}}
	all := must(catalog.Empty().Apply(catalog.Change{PutUser: &catalog.User{Name: "root", ID: q.OwnerID, Roles: []string{catalog.AdminRole}}}, catalog.Change{PutQuery: q},
		catalog.Change{Grant: &catalog.Grant{Right: record.Execute, Object: record.Operator.Named("*"), To: record.User.Named("root")}},
		catalog.Change{Grant: &catalog.Grant{Right: record.Read, Object: record.Stream.Named("*"), To: record.User.Named("root")}}))
	edit(all, q)
	s := &Service{cfg: Config{Catalog: func() *catalog.State { return all }, Events: func(record.Event) {}}}
	s.cfg.Policy = must(policies.Load(t.Context(), policies.Config{Catalog: s.cfg.Catalog}))
	return must(s.ownerOf(q)), q
}

func lastIsRefused(t *testing.T, deeds []deed, says string) {
	t.Helper()
	if deeds[0].Outcome != done || deeds[1].Outcome != refused || !strings.Contains(deeds[1].Reason, says) {
		t.Errorf("the deeds are %+v", deeds)
	}
}

func TestADeedIsRefusedOnceItsQueryHasNoRoomForVariables(t *testing.T) {
	for _, fill := range []func(*catalog.State, *catalog.Query){
		func(_ *catalog.State, q *catalog.Query) {
			q.Claims = map[string]catalog.Claim{}
			for i := range 1999 {
				q.Claims[fmt.Sprintf("v[%d]", i)] = catalog.Claim{Until: time.Now().Add(time.Hour)}
			}
		},
		func(_ *catalog.State, q *catalog.Query) {
			q.Variables = map[string]string{"v": strings.Repeat("x", 256<<10-len("v"+"v[a]"+"1"))}
		},
	} {
		v, target := asAdmin(t, fill)
		deeds := []deed{{Object: "a", value: "1"}, {Object: "b", value: "1"}}
		must(v.set(&catalog.Query{Action: &catalog.Action{Do: catalog.Set, Target: catalog.Output{Name: target.Name, ID: target.ID}, Variable: "v"}}, deeds))
		lastIsRefused(t, deeds, "no room for more variables")
	}
}

func TestADeedIsRefusedOnce10000UsersAreRestrained(t *testing.T) {
	v, q := asAdmin(t, func(s *catalog.State, q *catalog.Query) {
		q.Action, s.Restraints = &catalog.Action{Do: catalog.Suspend, For: time.Hour}, map[string]*catalog.Restraint{}
		for i := range 9999 {
			s.Restraints[fmt.Sprint("u", i)] = &catalog.Restraint{Claim: catalog.Claim{Until: time.Now().Add(time.Hour)}}
		}
	})
	deeds := []deed{{Object: "ann"}, {Object: "bob"}}
	v.restrain(q, deeds)
	lastIsRefused(t, deeds, "10000 users are restrained")
}

func TestAJobMayRead1000StreamsAtOnceAnd4000InAll(t *testing.T) {
	for _, c := range []struct {
		present, gone int
		says          string
	}{{1000, 3000, ""}, {1001, 0, "matches more than 1000 streams"}, {1, 4000, "met more than 4000 streams"}} {
		v, q := asAdmin(t, func(s *catalog.State, q *catalog.Query) {
			q.Job.Topics = map[string]record.ID{}
			for i := range c.gone {
				q.Job.Topics[fmt.Sprint("gone", i)] = record.NewID()
			}
			for i := range c.present {
				name := fmt.Sprint("s", i)
				s.Streams[name] = &catalog.Stream{Name: name, ID: record.NewID(), Owner: "root", Content: "k STRING"}
			}
		})
		if _, err := v.survey(t.Context(), q); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
