package sources

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

func (s *site) newProducer() wire.Producer {
	id, epoch, err := s.exchange.Client().ProducerID(s.Context())
	s.Must(err)
	return wire.Producer{ID: id, Epoch: epoch}
}

func batchOf(producer wire.Producer, records []record.Record) []byte {
	return wire.AppendProduced(nil, producer, wire.Uncompressed, records)
}

// signedAs returns one record, as a batch signer signs it for partition 0.
func (s *site) signedAs(signer *run.Signer, producer wire.Producer) []record.Record {
	records := rig.Records("captured")
	_, err := signer.Sign(s.quotes, run.Place{Producer: producer}, records)
	s.Must(err)
	return records
}

func (s *site) signer() *run.Signer { return run.NewSigner("exchange", s.exchange.Key, time.Now) }

func TestACapturedRunIsNeverStoredAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ alone, idempotent bool }{
		"batch": {}, "batch,idempotent": {idempotent: true}, "alone": {alone: true}, "alone,idempotent": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			other := s.Stream("other", api.Settings{Signatures: api.Required})
			producer := wire.NoProducer
			if c.idempotent {
				producer = s.newProducer()
			}
			captured := s.signedAs(s.signer(), producer)
			if c.alone {
				captured = s.exchange.SignedAlone(t, s.quotes, "captured")
			}
			batch, borrowed := batchOf(producer, captured), batchOf(s.newProducer(), captured)
			s.accepted(s.Send(s.exchange.Client(), s.quotes, 0, batch))

			for _, restart := range []bool{false, true} {
				if restart {
					s.Stop()
					s.Must(s.Start())
				}
				client := s.exchange.Client()
				s.refused(s.Send(client, s.quotes, 1, batch), "replay")
				s.refused(s.Send(client, s.quotes, 0, borrowed), "replay")
				s.refused(s.Send(client, other, 0, batch), "does not match its records and topic")
				// What is signed alone is retried byte for byte, so this must be told its offset.
				if answer := s.Send(client, s.quotes, 0, batch); !c.alone {
					s.refused(answer, "replay")
				} else if s.accepted(answer); answer.BaseOffset != 0 {
					t.Errorf("the retry was told offset %d", answer.BaseOffset)
				}
			}
			later := s.AddReplica(func(c *node.Config) { c.Sources.Freshness = time.Millisecond })
			s.refused(s.Send(s.exchange.At(later).Client(), s.quotes, 0, batch), "it is a replay, or a clock is wrong")
			if got := s.stored(s.quotes) + s.stored(other); got != 1 {
				t.Errorf("%d records are stored", got)
			}
		})
	}
}

// The other replica is older than the runs, so it has no cause to read the log back.
func TestAnIdempotentProducersCapturedBatchIsNotStoredByAnotherReplica(t *testing.T) {
	t.Parallel()
	s := start(t)
	other := s.AddReplica(func(c *node.Config) { c.Sources.ClockSkew = 0 })
	here, there, signer, producer := s.exchange.Client(), s.exchange.At(other).Client(), s.signer(), s.newProducer()
	const sent = 8 // the broker remembers a producer's last five
	var captured [sent][]record.Record
	for i := range captured {
		producer.Sequence = int32(i)
		captured[i] = s.signedAs(signer, producer)
		s.accepted(s.Send(here, s.quotes, 0, batchOf(producer, captured[i])))
	}
	for _, i := range []int32{0, sent - 1} {
		producer.Sequence = sent
		s.refused(s.Send(there, s.quotes, 0, batchOf(producer, captured[i])), "replay")
		s.refused(s.Send(there, s.quotes, 0, batchOf(wire.NoProducer, captured[i])), "replay")
		producer.Sequence = i
		s.refused(s.Send(there, s.quotes, 1, batchOf(producer, captured[i])), "replay")
		answer := s.Send(there, s.quotes, 0, batchOf(producer, captured[i]))
		if answer.ErrorCode == 0 && answer.BaseOffset != int64(i) {
			t.Errorf("batch %d was told offset %d, %v", i, answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode))
		}
	}
	if got := s.stored(s.quotes); got != sent {
		t.Errorf("%d records are stored, of %d", got, sent)
	}
}

func TestAClockOutsideTheWindowIsNamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	for off, cause := range map[time.Duration]string{time.Hour: "ahead of the gateway's clock", -time.Hour: "or a clock is wrong"} {
		signer := run.NewSigner("exchange", s.exchange.Key, func() time.Time { return time.Now().Add(off) })
		s.refused(s.Send(s.exchange.Client(), s.quotes, 0, batchOf(wire.NoProducer, s.signedAs(signer, wire.NoProducer))), cause)
	}
}
