package node

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weirproxy/weir/internal/record"
)

// flush ends the window, and returns the user and the repeats of each line so far.
func flush(t *testing.T, l *eventLog, lines *observer.ObservedLogs) (got []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), repeatWindow/2)
		defer cancel()
		l.flushEvery(ctx)
	})
	for _, line := range lines.TakeAll() {
		got = append(got, fmt.Sprint(line.ContextMap()["user"], " ", line.ContextMap()["repeats"]))
	}
	return got
}

func TestFirstDenialIsLoggedAtOnceAndItsRepeatsAreCounted(t *testing.T) {
	core, lines := observer.New(zap.InfoLevel)
	l := newEventLog(zap.New(core))
	for peer := range 3 {
		l.write(record.Event{Kind: record.Denied, User: "bob", Peer: fmt.Sprint(peer)})
	}
	if lines.Len() != 1 {
		t.Errorf("before the window ended, there were %d lines", lines.Len())
	}
	if got := flush(t, l, lines); !slices.Equal(got, []string{"bob <nil>", "bob 2"}) {
		t.Errorf("logged %q", got)
	}

	for user := range 2 * maxRepeating {
		l.write(record.Event{Kind: record.Denied, User: fmt.Sprint(user)})
	}
	if got := flush(t, l, lines); len(got) != 2*maxRepeating {
		t.Errorf("%d different denials made %d lines", 2*maxRepeating, len(got))
	}
}

func TestEventBelowTheLevelIsNotCountedForLater(t *testing.T) {
	level := zap.NewAtomicLevelAt(zap.ErrorLevel)
	core, lines := observer.New(level)
	l := newEventLog(zap.New(core))
	denial := record.Event{Kind: record.Denied, User: "bob"}
	l.write(denial)
	l.write(denial)
	level.SetLevel(zap.InfoLevel)
	l.write(denial)
	if got := flush(t, l, lines); !slices.Equal(got, []string{"bob <nil>"}) {
		t.Errorf("logged %q", got)
	}
}
