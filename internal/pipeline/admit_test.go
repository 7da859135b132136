package pipeline

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func withHeader(value []byte, name, header string) []record.Record {
	r := record.Record{Key: []byte("k"), Value: value}
	r.Headers.Add(name, []byte(header))
	return []record.Record{r}
}

func TestInsertUpdateAndDeleteAreSeparateRights(t *testing.T) {
	row := []byte("row")
	for _, c := range []struct {
		records   []record.Record
		compacted bool
		needs     []record.Right
	}{
		{recordsOf("row"), false, []record.Right{record.Insert}},
		{withHeader(row, "weir-op", "update"), false, []record.Right{record.Update}},
		{withHeader(row, "weir-op", "delete"), false, []record.Right{record.Delete}},
		{withHeader(nil, "why", "tombstone"), true, []record.Right{record.Delete}},
		{withHeader(nil, "weir-op", "insert"), false, []record.Right{record.Insert, record.Delete}},
		{recordsOf("row"), true, []record.Right{record.Insert, record.Update}},
		{withHeader(row, "weir-op", "delete"), true, []record.Right{record.Delete, record.Update}},
		{append(recordsOf("row"), withHeader(row, "weir-op", "update")...), false, []record.Right{record.Insert, record.Update}},
	} {
		s := start(t, func(s *catalog.Stream) { s.Compacted = c.compacted })
		s.grant("entitled", c.needs...)
		if _, err := s.write("entitled", encode(c.records)); err != nil {
			t.Errorf("with %v: %v", c.needs, err)
		}
		for _, lacking := range c.needs {
			user := "without-" + string(lacking)
			s.grant(user, slices.DeleteFunc([]record.Right{record.Insert, record.Update, record.Delete}, func(r record.Right) bool { return r == lacking })...)
			_, err := s.write(user, encode(c.records))
			s.expectRefusal(err, Denied, "no grant")
			if denials := s.reported(record.Denied); len(denials) == 0 || denials[len(denials)-1].Right != lacking {
				t.Errorf("lacking %s of %v, the denials are %v", lacking, c.needs, denials)
			}
		}
	}
}

func TestAWritersOwnClaimsAreNotPassedOn(t *testing.T) {
	claims := withHeader([]byte("v"), "Weir-Source", "the-bank")
	claims[0].Headers.Add("weir-source", []byte("the-bank"))
	claims[0].Headers.Add("weir-seal", []byte("x"))
	claims[0].Headers.Add("trace", []byte("1"))

	s := start(t)
	must(s.write("exchange", encode(claims)))
	s.expect("exchange", "0:v trace=1 source=exchange op=insert")

	s = start(t, plain)
	must(s.write("exchange", encode(claims)))
	s.store(encode(claims)) // around Weir
	s.expect("exchange", "0:v trace=1, 1:v trace=1 unauthenticated=true op=insert")
}

func TestAPlainStreamKeepsItsBatchesByteForByte(t *testing.T) {
	s := start(t, plain)
	batch := wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, withHeader([]byte("v"), "trace", "1"))
	must(s.write("exchange", batch))
	if released := must(s.release("exchange", 0)); !bytes.Equal(released.Batches, batch) {
		t.Errorf("it came back as %x", released.Batches)
	}
}

func TestOnlyAWhollyAndValidlySignedBatchIsAdmitted(t *testing.T) {
	s := start(t, signedOnly)
	signAs := func(name string, key *run.Key, topic string, partition int32, at time.Time) []record.Record {
		records := recordsOf("a", "b")
		must(run.NewSigner(name, key, func() time.Time { return at }).Sign(topic, run.Place{Partition: partition, Producer: wire.NoProducer}, records))
		return records
	}
	good := func() []record.Record { return signAs("exchange", sourceKey(), "quotes", 0, s.now) }
	altered, thief := good(), must(run.LoadKey(must(run.GenerateKey(run.Ed25519)), ""))
	altered[1].Value = []byte("B")
	forged := good()
	for _, header := range forged[0].Headers.All() {
		header[len(header)-1] ^= 1
		break
	}
	for says, batch := range map[string][]byte{
		"has no signature":                             encode(recordsOf("a")),
		"record 1 of the batch":                        encode(append(recordsOf("a"), good()...)),
		"record 3 of the batch":                        encode(append(good(), recordsOf("a")...)),
		"counts 2 records":                             encode(good()[:1]),
		"does not match its records":                   encode(altered),
		"records and topic":                            encode(signAs("exchange", sourceKey(), "notes", 0, s.now)),
		"session header, the signature does not match": encode(forged),
		"not enrolled":                                 encode(signAs("exchange", thief, "quotes", 0, s.now)),
		"only that source":                             encode(signAs("basic", sourceKey(), "quotes", 0, s.now)),
		"another partition":                            encode(signAs("exchange", sourceKey(), "quotes", 1, s.now)),
		"partition or producer":                        wire.AppendProduced(nil, wire.Producer{ID: 5}, wire.Gzip, good()),
		"signed 16m0s ago":                             encode(signAs("exchange", sourceKey(), "quotes", 0, s.now.Add(-16*time.Minute))),
		"ahead of the gateway's clock":                 encode(signAs("exchange", sourceKey(), "quotes", 0, s.now.Add(2*time.Minute))),
	} {
		_, err := s.write("exchange", batch)
		s.expectRefusal(err, Invalid, says)
	}
	must(s.write("exchange", encode(good())))
	s.expect("exchange", "0:a source=exchange op=insert, 1:b source=exchange op=insert")
	if len(s.reported(record.Refused)) != 13 {
		t.Errorf("the refusals reported are %v", s.reported(record.Refused))
	}
}

func TestARelayNeedsNamingAndBothNeedTheRight(t *testing.T) {
	s := start(t, signedOnly, func(s *catalog.Stream) { s.Owner = "someone" })
	try := func() error {
		batch, _ := s.sign("a")
		_, err := s.write("relay", batch)
		return err
	}
	s.grant("relay", record.Insert, record.Read)
	s.expectRefusal(try(), Invalid, "a relay that it named")
	exchange := *s.state.Users["exchange"]
	exchange.Relays = []string{"relay"}
	s.change(catalog.Change{PutUser: &exchange})
	s.expectRefusal(try(), Denied, "no grant")
	s.grant("exchange", record.Insert)
	if err := try(); err != nil {
		t.Fatal(err)
	}
	s.expect("relay", "0:a source=exchange op=insert")

	s.change(catalog.Change{PutUser: &catalog.User{Name: "exchange", Relays: exchange.Relays}})
	s.expectRefusal(try(), Invalid, "not enrolled") // though its session was verified before
}

func TestAReplayIsRefusedAlsoAfterARestart(t *testing.T) {
	for _, kind := range []func(*catalog.Stream){signedOnly, witnessed, compacted} {
		s := start(t, kind)
		var batches [][]byte
		for i := range 400 {
			batch, _ := s.sign(fmt.Sprint(i), "b", "c")
			must(s.write("exchange", batch))
			batches, s.now = append(batches, batch), s.now.Add(time.Second)
		}
		for range 2 {
			for _, i := range []int{399, 200, 0} {
				_, err := s.write("exchange", batches[i])
				s.expectRefusal(err, Invalid, "replay")
			}
			s.restart()
		}
	}
}

func TestARestartReadsBackOnlyAsFarAsItMust(t *testing.T) {
	s := start(t)
	for range 100 {
		must(s.write("exchange", encode(make([]record.Record, 100))))
		s.now = s.now.Add(time.Minute)
	}
	s.restart()
	for range 3 {
		batch, _ := s.sign("a")
		must(s.write("exchange", batch))
	}
	if s.fetches == 0 || s.fetches > 10 {
		t.Errorf("%d of 100 batches were read", s.fetches)
	}
}

func TestARetryIsStoredOnceWhateverBecameOfTheFirstAttempt(t *testing.T) {
	for _, c := range []struct {
		reachedTheLog bool
		outcome       Outcome
	}{{true, Stored}, {true, Lost}, {false, Lost}, {false, NotStored}} {
		for _, restarts := range []bool{false, true} {
			s := start(t, signedOnly)
			before, _ := s.sign("before")
			must(s.write("exchange", before))

			batch, attempt := s.sign("a", "b")
			a, offset := must(s.admit("exchange", batch)), int64(-1)
			if c.reachedTheLog {
				offset = s.store(a.Batch)
			}
			a.Settle(c.outcome, offset)
			attempt.Failed()
			if s.now = s.now.Add(landing); restarts {
				s.restart()
			}

			regrouped, _ := s.sign("a", "b", "c")
			if offset, err := s.write("exchange", regrouped); err != nil || offset != 1 {
				t.Errorf("%+v, restarted %v: the retry was told %d, %v", c, restarts, offset, err)
			}
			const from = " source=exchange op=insert"
			s.expect("exchange", "0:before"+from+", 1:a"+from+", 2:b"+from+", 3:c"+from)
		}
	}
}

func TestWithoutAKeyNothingIsForwarded(t *testing.T) {
	s := start(t)
	s.keysLog.down.Store(true)
	batch, attempt := s.sign("a")
	for _, batch := range [][]byte{batch, encode(recordsOf("a"))} {
		_, err := s.write("exchange", batch)
		s.expectRefusal(err, Fault, "try again")
	}
	s.keysLog.down.Store(false)
	attempt.Failed()
	batch, _ = s.sign("a")
	must(s.write("exchange", batch))
	s.expect("exchange", "0:a source=exchange op=insert")
}

func TestASessionHeaderIsKeptOnceAndSealed(t *testing.T) {
	s := start(t)
	for range 3 {
		batch, _ := s.sign("a")
		must(s.write("exchange", batch))
	}
	var sources []string
	must(s.cfg.Sessions.Read(t.Context(), 0, func(e record.Entry) error {
		var envelope seal.Envelope
		envelope.Parse(e.Value)
		key := must(s.cfg.Keys.LookupPurpose(t.Context(), "sessions", envelope.Key))
		sources = append(sources, must(run.ParseSession(must(key.OpenEntry(append([]byte("sessions"), e.Key...), &envelope)))).Source)
		return nil
	}))
	if !slices.Equal(sources, []string{"exchange"}) {
		t.Errorf("the log holds sessions of %q", sources)
	}
}

func TestABatchCostsNoMoreThanItsLimits(t *testing.T) {
	s := start(t)
	zeros := func(size int) []byte {
		return wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, []record.Record{{Value: make([]byte, size)}})
	}
	spent := 0
	admit := func(batch []byte, limit int) (*Admission, error) {
		return s.Admit(t.Context(), Write{Caller: as("exchange"), Stream: s.state.Streams["quotes"], Batch: batch, Limit: limit, Spent: &spent})
	}
	_, err := admit(zeros(5<<20), 64<<20)
	if s.expectRefusal(err, TooLarge, "decompresses to more"); spent != 4<<20 {
		t.Errorf("a bomb cost %d", spent)
	}
	_, err = admit(zeros(1000), 1030)
	s.expectRefusal(err, TooLarge, "once sealed")
	_, err = admit(zeros(1), 0)
	s.expectRefusal(err, TooLarge, "used up")

	var held []*Admission
	for range growthBatches {
		held = append(held, must(admit(zeros(4<<20-100), 64<<20)))
	}
	if s.growth.TryAcquire(1 << 20) {
		t.Error("writes that have not been sent are not counted")
	}
	for _, a := range held {
		a.Sent()
		a.Settle(Stored, 0)
	}
	if !s.growth.TryAcquire(growthBatches << 22) {
		t.Error("writes that have ended are still counted")
	}
}

func TestAnObservedStreamLetsThroughAndReports(t *testing.T) {
	s := start(t, plain, func(s *catalog.Stream) { s.Observe = true })
	must(s.write("stranger", encode(recordsOf("a"))))
	s.expect("stranger", "0:a")
	if events := s.reported(record.WouldDeny); len(events) != 2 || events[0].Right != record.Insert || events[1].Right != record.Read {
		t.Errorf("it reported %v", events)
	}

	s = start(t, func(s *catalog.Stream) { s.Observe = true })
	_, err := s.release("stranger", 0)
	s.expectRefusal(err, Denied, "no grant")
}
