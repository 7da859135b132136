package runner

import (
	"testing"
	"time"
)

func TestAPollIsOnTheBeatAndGoesByTheMonotonicClock(t *testing.T) {
	now := time.Now()
	at := nextBeat(now, lastPoll)
	if !at.Equal(now.Truncate(lastPoll).Add(lastPoll)) || at.String() == at.Round(0).String() {
		t.Errorf("at %v, the next poll is at %v", now, at)
	}
}
