package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
)

func TestASegmentEndsAtEachOfItsLimits(t *testing.T) {
	stream := &catalog.Stream{History: &catalog.History{Span: time.Second}}
	for _, c := range []struct {
		events, bytes, clusters int
		next                    int64 // the time of the next event
		full                    bool
	}{
		{32_767, 4<<20 - 1, 63, 999, false}, {32_768, 0, 1, 0, true}, {1, 4 << 20, 1, 0, true}, {64, 0, 64, 0, true},
		{4095, 0, 1, 1000, false}, {4096, 0, 1, 1000, true},
	} {
		if d := (draft{stream: stream, events: c.events, bytes: c.bytes, clusters: make([]*clusterDraft, c.clusters)}); d.full(c.next) != c.full {
			t.Errorf("not so: %+v", c)
		}
	}
}

func TestAnObjectPastABlocksMembersIsKeptWhole(t *testing.T) {
	s := newShelf(t, t.TempDir(), nil)
	d := newDraft(s.stream)
	isApart := func(name string, want bool) {
		t.Helper()
		row, c := rowOf(`{"`+name+`":1}`), d.clusterOf(s.key)
		if d.add(&row, s.key, 0); (c.members[name] != nil) != want || (len(c.value.present) == c.Events) == want {
			t.Errorf("%.20s, of %d bytes: apart is not %v", name, len(name), want)
		}
	}
	isApart(strings.Repeat("n", 256), false)
	isApart(strings.Repeat("n", 255), true)
	for i := range 255 {
		isApart(fmt.Sprint("m", i), true)
	}
	isApart("more", false)
}
