package catalog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/model"
	"github.com/weirproxy/weir/internal/record"
)

func TestSettingsOfQueriesModelsAndHistoriesAreTakenAtEachLimitAndRefusedPastIt(t *testing.T) {
	const second, hour = int(time.Second), int(time.Hour)
	query := func(edit func(q *Query, n int)) func(int) Change {
		return func(n int) Change {
			q := &Query{Name: "q", ID: record.ID{3}, Version: 1, Owner: record.Identity{Name: "bob"}, Action: &Action{Do: Throttle, Rate: 1 << 20, For: time.Minute}}
			q.Offload = Offload{Worker: "w", Objective: time.Second, MaxShare: 0.5}
			edit(q, n)
			return Change{PutQuery: q}
		}
	}
	history := func(edit func(h *History, n int)) func(int) Change {
		return func(n int) Change {
			h := &History{ID: record.ID{4}, Span: time.Hour, Groups: map[string][]string{}}
			edit(h, n)
			return stream("kept", func(s *Stream) { s.History = h })
		}
	}
	words := func(n int) (all []string) {
		for i := range n {
			all = append(all, fmt.Sprint("w", i))
		}
		return all
	}
	lasting := query(func(q *Query, n int) { q.Action.For = time.Duration(n) })
	objective := query(func(q *Query, n int) { q.Offload.Objective = time.Duration(n) })
	share := query(func(q *Query, n int) { q.Offload.MaxShare = float64(n) / 1000 })
	span := history(func(h *History, n int) { h.Span = time.Duration(n) })
	state := populated(t)
	for _, c := range []struct {
		limit, step int
		change      func(n int) Change
		says        string
	}{
		{256 << 10, 1, query(func(q *Query, n int) { q.Variables = map[string]string{"v": strings.Repeat("x", n-1)} }), "the limit is 262144"},
		{second, -1, lasting, "from 1s to 30d"},
		{30 * 24 * hour, 1, lasting, "from 1s to 30d"},
		{1024, -1, query(func(q *Query, n int) { q.Action.Rate = int64(n) }), "at least 1024 bytes"},
		{1000, 1, query(func(q *Query, n int) { q.Action.Priority = n }), "from 0 to 1000,"},
		{1_000_000, 1, query(func(q *Query, n int) { q.Action.Repeats = n }), "from 0 to 1000000"},
		{second / 1000, -1, objective, "from 1ms to 24h"},
		{24 * hour, 1, objective, "from 1ms to 24h"},
		{hour, 1, query(func(q *Query, n int) { q.Offload.Tolerance = time.Duration(n) }), "from 0s to 1h"},
		{10, -1, share, "from 0.01 to 1"},
		{1000, 1, share, "from 0.01 to 1"},
		{second, -1, span, "from 1s to 24h"},
		{24 * hour, 1, span, "from 1s to 24h"},
		{16, 1, history(func(h *History, n int) {
			for _, word := range words(n) {
				h.Groups[word] = []string{word}
			}
		}), "at most 16 groups"},
		{256, 1, history(func(h *History, n int) { h.Groups["g"] = words(n) }), "256 fields in all"},
		{255, 1, history(func(h *History, n int) { h.Groups["g"] = []string{strings.Repeat("f", n)} }), "too long"},
		{255, 1, history(func(h *History, n int) { h.Groups[strings.Repeat("g", n)] = words(1) }), "at most 255 bytes"},
		{64 << 10, 1, func(n int) Change { return stream("said", func(s *Stream) { s.Content = strings.Repeat("x", n) }) }, "the limit is 65536"},
		{4096, 1, func(n int) Change {
			return Change{PutVocabulary: &Vocabulary{Synonyms: [][]string{words(n - 1)}, Units: []string{"click"}}}
		}, "the limit is 4096"},
		{4096, 1, func(n int) Change {
			spec := model.Spec{Config: model.Config{Kind: model.Default, Season: model.Day}, Stream: "quotes", Value: "v", Where: strings.Repeat("x", n-1), Threshold: 0.5}
			return Change{PutModel: &Model{Name: "m", ID: record.ID{5}, Owner: "bob", Versions: []ModelVersion{{Number: 1, Spec: spec}}}}
		}, "at most 4096 bytes"},
	} {
		if err := state.CheckAll(c.change(c.limit)); err != nil {
			t.Errorf("%s, at %d: %v", c.says, c.limit, err)
		}
		if err := state.CheckAll(c.change(c.limit + c.step)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s, past %d: %v", c.says, c.limit, err)
		}
	}
}

func TestAQueryKeepsAnIdentityProvidersRolesForAWeek(t *testing.T) {
	q := Query{Owner: record.Identity{Name: "bob", ClaimedRoles: []string{"senior"}}, OwnerID: record.ID{1}, LoggedIn: time.Unix(1e9, 0)}
	state, end := populated(t), q.LoggedIn.Add(7*24*time.Hour)
	if err := q.Lapsed(state, end); err != nil {
		t.Error(err)
	}
	if err := q.Lapsed(state, end.Add(time.Second)); err == nil || !strings.Contains(err.Error(), "more than a week old") {
		t.Errorf("the error is %v", err)
	}
}

func TestAJobsWriterOutlastsItsReadersByTwoMinutes(t *testing.T) {
	j := Job{Expires: time.Unix(1e9, 0)}
	if reader, writer := j.LoginEnds(0), j.LoginEnds(record.JobWriter); !reader.Equal(j.Expires) || writer.Sub(reader) != 2*time.Minute {
		t.Errorf("they end at %v and %v", reader, writer)
	}
}
