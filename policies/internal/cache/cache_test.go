package cache

import (
	"testing"
	"time"
)

func TestCacheStaysWithinItsBudget(t *testing.T) {
	c := New[int, int](100, nil)
	for i := range 1000 {
		c.Put(i, i, 10, time.Time{}, time.Time{})
	}
	c.Put(-1, 0, 101, time.Time{}, time.Time{})
	if newest, _ := c.Get(999); newest != 999 || len(c.entries) != 10 || c.size != 100 {
		t.Errorf("newest %d, %d entries, size %d", newest, len(c.entries), c.size)
	}
}

func TestFirstAnswerStandsUntilTheClockLeavesItsPeriod(t *testing.T) {
	start := time.Unix(100, 0)
	now := start
	c := New[int, string](100, func() time.Time { return now })
	c.Put(1, "first", 1, start, start.Add(time.Second))
	if got := c.Put(1, "second", 1, start, start.Add(time.Second)); got != "first" {
		t.Errorf("got %q", got)
	}
	for _, now = range []time.Time{start.Add(-1), start.Add(time.Second)} {
		if _, ok := c.Get(1); ok {
			t.Errorf("still good at %v", now)
		}
	}
}
