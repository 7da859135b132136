package history

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var write = flag.Bool("write-golden", false, "write the golden files, if there are none")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type oneLevel struct{}

func (oneLevel) Join(a, _ record.Label) (record.Label, error) { return a, nil }
func (oneLevel) LabelName(record.Label) string                { return "public" }

// A shelf is a history that is filled by hand.
type shelf struct {
	*History
	stream *catalog.Stream
	log    record.Log
	key    *seal.Key
}

func newShelf(t testing.TB, dir string, keys []record.Entry) *shelf {
	s := &shelf{log: embedded.NewLog(), stream: &catalog.Stream{Name: "s", ID: record.ID{1}, History: &catalog.History{
		ID: record.ID{2}, Span: time.Hour, Groups: map[string][]string{"people": {"who"}},
	}}}
	for _, e := range keys {
		must(s.log.Append(t.Context(), e.Key, e.Value))
	}
	ring := must(keymgmt.Open(t.Context(), keymgmt.Config{Provider: must(keymgmt.OpenKeystore("../../../keymgmt/testdata/keystore.pem", "")), Log: s.log}))
	state := must(catalog.Empty().Apply())
	state.Streams["s"], s.key = s.stream, must(ring.StreamKey(t.Context(), s.stream.ID, "", 1))
	store := New(Config{Volumes: Volumes{Dirs: []string{dir}, Notes: t.TempDir()}, Catalog: func() *catalog.State { return state }, Keys: ring, Labels: oneLevel{}})
	s.History = must(store.Of(t.Context(), s.stream))
	t.Cleanup(store.close)
	return s
}

func (s *shelf) store(rows ...record.Row) *Segment {
	segment, d := &Segment{From: s.End(0), To: s.End(0) + int64(len(rows)), Cut: math.MinInt64}, newDraft(s.stream)
	for i := range rows {
		rows[i].Offset = segment.From + int64(i)
		d.add(&rows[i], s.key, rows[i].Timestamp+int64(i%2))
	}
	must(0, s.put(context.Background(), s.stream, segment, d))
	return segment
}

func (s *shelf) rows(segment *Segment, fields ...string) (rows []string) {
	r := s.whole(context.Background(), math.MinInt64)
	r.Fields, r.All = fields, fields == nil
	must(0, s.Read(context.Background(), segment, r, func(row *record.Row) error {
		rows = append(rows, describe(row))
		return nil
	}))
	return rows
}

// describe leaves out only the order of an object's members, and the space between them.
func describe(row *record.Row) string {
	var members map[string]json.RawMessage
	value := fmt.Sprintf("%#v", row.Value)
	if json.Unmarshal(row.Value, &members) == nil && members != nil {
		value = fmt.Sprintf("%q", members)
	}
	return fmt.Sprintf("%d %d %v %#v %#v %q %s", row.Offset, row.Timestamp, row.Op, row.Key, row.Source, row.Headers.Encoded, value)
}

func rowOf(value string) record.Row {
	return record.Row{Record: record.Record{Value: []byte(value)}, Op: record.OpInsert}
}

func TestRowsComeBackAsTheyWere(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	values := rapid.SampledFrom([]string{"1", "-0", "007.5e1", "1.0", "9223372036854775808", "-9223372036854775808", `""`, `"\u00e9"`, "null", `{"a": [1]}`})
	names := rapid.SampledFrom([]string{`"a"`, `"\u0061"`, `"b"`, `"who"`, `"WHO"`, `""`, `"@op"`, `"a.b"`, `"\ud800"`, `"<\""`})
	object := rapid.Custom(func(t *rapid.T) []byte {
		member := rapid.Custom(func(t *rapid.T) string { return names.Draw(t, "name") + " : " + values.Draw(t, "value") })
		return []byte("{" + strings.Join(rapid.SliceOfN(member, 0, 4).Draw(t, "members"), ",") + "}")
	})
	anything := rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 5))
	row := rapid.Custom(func(t *rapid.T) (r record.Row) {
		r.Timestamp, r.Op = rapid.Int64Range(math.MinInt64, math.MaxInt64-1).Draw(t, "time"), rapid.SampledFrom([]record.Op{record.OpInsert, record.OpDelete}).Draw(t, "op")
		r.Key, r.Source, r.Value = anything.Draw(t, "key"), anything.Draw(t, "source"), rapid.OneOf(object, object, anything).Draw(t, "value")
		for _, value := range rapid.SliceOfN(anything, 0, 2).Draw(t, "headers") {
			r.Headers.Add("h", value)
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(row, 1, 20).Draw(t, "rows")
		got := s.rows(s.store(rows...))
		for i := range rows {
			if want := describe(&rows[i]); len(got) != len(rows) || got[i] != want {
				t.Fatalf("got %q, want row %d to be %s", got, i, want)
			}
		}
	})
}

func TestLargeAndSparseColumnsComeBack(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	var rows []record.Row
	for i := range 3000 {
		rows = append(rows, rowOf(fmt.Sprintf(`{"n%d":%d,"who":%q}`, i%400, i, strings.Repeat("x", i))))
	}
	for i, got := range s.rows(s.store(rows...)) {
		if got != describe(&rows[i]) {
			t.Fatalf("row %d is %.200s", i, got)
		}
	}
}

func TestAValueThatIsAmbiguousStaysSo(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	segment := s.store(rowOf(`{"a":1,"a":2,"b":3}`), rowOf(`{"a":1,"A":2,"@a":3,"b":4}`))
	var got []string
	must(0, s.Read(t.Context(), segment, Reading{Key: s.whole(t.Context(), 0).Key, Fields: []string{"a"}}, func(row *record.Row) error {
		got = append(got, string(row.Value))
		return nil
	}))
	if !slices.Equal(got, []string{`{"a":1,"a":2,"b":3}`, `{"@a":3,"A":2,"a":1}`}) {
		t.Errorf("got %q", got)
	}
}

func (s *shelf) replayed(stored []byte) (*index, error) {
	x := &index{history: s.id, keys: s.cfg.Keys, loose: map[file]bool{}, segments: map[int32][]*Segment{}}
	return x, x.replay(context.Background(), stored)
}

func TestAnIndexOutlastsACrashAtAnyByteAndShowsAnyOtherDamage(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	sizes := []int64{s.index.size}
	for range 3 {
		s.store(rowOf(`{"who":1}`))
		sizes = append(sizes, s.index.size)
	}
	whole := must(os.ReadFile(s.index.path))
	for cut := sizes[0]; cut <= int64(len(whole)); cut++ {
		stored, _ := slices.BinarySearch(sizes, cut+1)
		// Some file systems leave zeros where the rest would have been.
		for _, torn := range [][]byte{whole[:cut], slices.Concat(whole[:cut], make([]byte, int64(len(whole))-cut))} {
			x, err := s.replayed(torn)
			if n := len(x.all()); err != nil || n != stored-1 && (n != stored || whole[cut] != 0) || !reflect.DeepEqual(x.all(), s.index.all()[:n]) && n > 0 {
				t.Fatalf("cut at %d of %v: %v, with %d segments", cut, sizes, err, n)
			}
		}
	}
	for at := range sizes[2] {
		altered := slices.Clone(whole)
		if altered[at] ^= 1; !errors.Is(errorOf(s.replayed(altered)), errIndexDamaged) {
			t.Fatalf("a change to byte %d goes unnoticed", at)
		}
	}
	if _, err := s.replayed(slices.Concat(whole[:sizes[1]], whole[sizes[2]:])); !errors.Is(err, errIndexDamaged) {
		t.Errorf("without some entries in its middle: %v", err)
	}
	if _, err := openIndex(t.Context(), s.index.path, s.id, s.cfg.Keys, 1); err == nil || !strings.Contains(err.Error(), "another replica") {
		t.Errorf("opened twice: %v", err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestExpiredSegmentsLeaveNoTraceButTheirOffsets(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	for i := range slack / 2 {
		row := rowOf(`{}`)
		row.Timestamp = int64(i) * 10
		s.store(row)
	}
	s.stream.History.PurgedBefore = time.UnixMilli(int64(slack/2-1) * 10)
	for range 2 {
		must(0, s.Prune(t.Context()))
	}
	x := must(s.replayed(must(os.ReadFile(s.index.path))))
	if files := must(filepath.Glob(filepath.Join(filepath.Dir(s.index.path), "*", "*"))); len(files) != 1 || x.entries != 3 || len(x.all()) != 2 || x.all()[1].To != slack/2 {
		t.Errorf("%d files, %d entries and %d segments are left", len(files), x.entries, len(x.all()))
	}
}

func TestNothingIsLeftWhenAnyOfSeveralDeletesReturns(t *testing.T) {
	dir := t.TempDir()
	for range 10 {
		s := newShelf(t, dir, nil)
		s.store(rowOf(`{"n":1}`))
		state := s.cfg.Catalog()
		delete(state.Streams, "s")
		state.Revision++
		var deleters sync.WaitGroup
		for range 4 {
			deleters.Go(func() {
				for range 50 {
					must(0, s.Delete(t.Context(), s.id))
					if left := must(filepath.Glob(filepath.Join(dir, "*/*"))); len(left) > 0 {
						t.Errorf("these are left: %q", left)
						return
					}
				}
			})
		}
		deleters.Wait()
	}
}

func TestADeleteWaitsForOneThatIsHalfDone(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	delete(s.cfg.Catalog().Streams, "s")
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	must(0, os.Remove(s.index.path))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Delete(ended, s.id); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, though files are left", err)
	}
}

func TestAHistoryOfTheFirstFormatOpensWhole(t *testing.T) {
	rows := []record.Row{rowOf(`{"n":1,"who":"ann"}`), rowOf(`{"n":2,"x":1.50}`), rowOf("no JSON"), {Record: record.Record{Key: []byte("k"), Timestamp: 7}, Op: record.OpDelete, Source: []byte("olga")}}
	rows[1].Headers.Add("h", []byte("v"))
	var keys []record.Entry
	if _, err := os.Stat("testdata/v1"); *write && err != nil {
		s := newShelf(t, "testdata/v1", nil)
		s.store(rows...)
		must(s.log.Read(t.Context(), 0, func(e record.Entry) error {
			keys = append(keys, e)
			return nil
		}))
		must(0, os.WriteFile("testdata/v1/keys.json", must(json.Marshal(keys)), 0o644))
		must(0, os.Remove(s.index.path+lockSuffix))
	}
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/v1")))
	must(0, json.Unmarshal(must(os.ReadFile("testdata/v1/keys.json")), &keys))
	s := newShelf(t, dir, keys)
	got := s.rows(s.Segments()[0])
	for i := range rows {
		if rows[i].Offset = int64(i); len(got) != len(rows) || got[i] != describe(&rows[i]) {
			t.Fatalf("got %q", got)
		}
	}
}

func FuzzAnyIndexIsReadOrRefused(f *testing.F) {
	s := newShelf(f, f.TempDir(), nil)
	segment := s.store(rowOf(`{"who":1}`))
	f.Add(must(os.ReadFile(s.index.path)))
	f.Add(must(s.cfg.Volumes.read(s.id, segment.files()[0], 1<<20)))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if x, err := s.replayed(stored); err == nil && len(x.all()) > 1 {
			t.Error("it has gained a segment")
		}
		if _, err := openBlock(stored, s.key, s.id, segment.files()[1].ID); err == nil {
			t.Error("it opens as another block")
		}
	})
}

func FuzzAnyValuesComeBackFromTheirBlocks(f *testing.F) {
	f.Add([]byte(`{"a": 1, "who": "x"}`), []byte(`{"a":-0,"\u0062":[{}]}`))
	f.Add([]byte(`{"a":1,"a":2}`), []byte("\x00text"))
	s := newShelf(f, f.TempDir(), nil)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		rows := []record.Row{rowOf(string(first)), rowOf(string(second))}
		got := s.rows(s.store(rows...))
		if want := []string{describe(&rows[0]), describe(&rows[1])}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
