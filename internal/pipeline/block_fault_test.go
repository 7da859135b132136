package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestAPlainBatchThatEndsLikeABlockWaitsForTheKeysLog(t *testing.T) {
	lookalike := "\xf7\x01\x04" + strings.Repeat("x", 60)
	s := start(t, plain, skipping, func(s *catalog.Stream) { s.WasProtected = true })
	must(s.write("exchange", encode(recordsOf("a", lookalike))))

	s.keysLog.down.Store(true)
	if released, err := s.release("exchange", 0); err == nil || CauseOf(err) != Fault || released.Next > 1 {
		t.Errorf("the read goes on to offset %d: %v", released.Next, err)
	}
	if report, err := s.verify("exchange"); err == nil {
		t.Errorf("verify finds %q", findings(report))
	}
	opener := must(NewKeyholder(s.cfg).Opener(t.Context(), "quotes", 0))
	if _, err := opener.Expand(t.Context(), 0, &s.stored()[1]); err != nil && CauseOf(err) != Fault {
		t.Errorf("the keyholder is told: %v", err)
	}

	s.keysLog.down.Store(false)
	if got := s.read("exchange", 0); got != "0:a, 1:"+lookalike {
		t.Errorf("afterwards the owner reads %q", got)
	}
}

// The boundary is not fixed yet, so the block lies where plaintext may.
func TestARunInABlockIsNotStoredAgainWhileItsKeyIsAway(t *testing.T) {
	s := start(t, plain, byBatch)
	late := s.cfg // its keyring will not have heard of the key
	s.restart()
	batch, _ := s.sign("a", "b")
	must(s.write("exchange", batch))

	s.now = s.now.Add(time.Second)
	s.Pipeline = New(late)
	s.now = s.now.Add(landing)
	s.keysLog.down.Store(true)
	_, err := s.write("exchange", batch)
	s.expectRefusal(err, Fault, "try again")
	if faults := s.reported(record.Fault); len(faults) != 1 || !strings.Contains(faults[0].Reason, "to rule out a replay") {
		t.Errorf("the search has passed over the block: %+v", faults)
	}
	s.keysLog.down.Store(false)
	_, err = s.write("exchange", batch)
	s.expectRefusal(err, Invalid, "replay")
}
