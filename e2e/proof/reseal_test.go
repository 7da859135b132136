package proof

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// table reads up to the record with the key "end".
func table(r *rig.Rig, c *kgo.Client) map[string]*kgo.Record {
	defer c.Close()
	last := map[string]*kgo.Record{}
	for last["end"] == nil {
		records, err := r.Poll(c, 1)
		r.Must(err)
		for _, got := range records {
			last[string(got.Key)] = got
		}
	}
	return last
}

func put(r *rig.Rig, c *kgo.Client, topic string, pairs ...string) {
	var records []*kgo.Record
	for ; len(pairs) > 0; pairs = pairs[2:] {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(pairs[0]), Value: []byte(pairs[1])})
	}
	r.Must(c.ProduceSync(r.Context(), records...).FirstErr())
}

var committed = kgo.FetchIsolationLevel(kgo.ReadCommitted())

func TestResealCopiesOnlyWhatCompactionWouldKeep(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("customers", api.Settings{Seal: "none", Compacted: new(true)})
	user := r.User("crm", "read,insert,update,delete stream:"+topic)
	producer, transacting := user.Client(), user.Client(kgo.TransactionalID(r.Name("t")))
	transact := func(end kgo.TransactionEndTry, pairs ...string) {
		r.Must(transacting.BeginTransaction())
		put(r, transacting, topic, pairs...)
		r.Must(transacting.EndTransaction(r.Context(), end))
	}
	put(r, producer, topic, "kept", "plain-1", "kept", "plain-2", "rewritten", "plain", "deleted", "plain", "undone", "plain-3", "open", "plain-4")
	r.Must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Key: []byte("deleted")}).FirstErr())
	transact(kgo.TryCommit, "committed", "plain-5")
	transact(kgo.TryAbort, "undone", "aborted", "never", "aborted")
	rig.Run(t, r.Admin, 1, "stream", "reseal", topic)
	rig.Run(t, r.Admin, 0, "stream", "alter", topic, "--signatures", "required", "--yes")
	put(r, user.Signing(), topic, "witnessed", "plain-6")
	rig.Run(t, r.Admin, 0, "stream", "alter", topic, "--signatures", "optional", "--seal", "record", "--on-invalid", "skip", "--yes")
	put(r, producer, topic, "rewritten", "sealed")
	r.Plant(topic, &kgo.Record{Key: []byte("planted"), Value: []byte("planted")})

	r.Must(transacting.BeginTransaction())
	put(r, transacting, topic, "open", "undecided")
	rig.Run(t, user, 1, "stream", "reseal", topic)
	_, errs := rig.Run(t, r.Admin, 1, "stream", "reseal", topic)
	weirtest.Says(t, errs, "resealed 4 records", "left 1 as plaintext", "still open")
	r.Must(transacting.EndTransaction(r.Context(), kgo.TryAbort))
	weirtest.Eventually(t, "the abort's marker", func() bool { return r.Admin.Weir("stream", "reseal", topic).Run() == nil })
	put(r, producer, topic, "end", "")

	got := map[string]string{}
	for key, last := range table(r, user.Client(kgo.ConsumeTopics(topic), committed)) {
		got[key] = fmt.Sprintf("%s/%s", last.Value, rig.Header(last, "weir-source"))
	}
	if want := map[string]string{
		"kept": "plain-2/", "undone": "plain-3/", "open": "plain-4/", "committed": "plain-5/", "witnessed": "plain-6/crm",
		"rewritten": "sealed/crm", "deleted": "/", "end": "/crm",
	}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for key, last := range table(r, r.Direct(kgo.ConsumeTopics(topic), committed)) {
		if bytes.Contains(last.Value, []byte("plain")) {
			t.Errorf("compaction would keep %s=%s", key, last.Value)
		}
	}
	out, _ := rig.Run(t, r.Admin, 1, "verify", topic)
	if weirtest.Says(t, out, "2 with a good seal and a good source signature", "1 that failed"); strings.Contains(out, "repeat") {
		t.Errorf("the copy counts as a repeat:\n%s", out)
	}
}

func TestResealOvertakesNoWriterAtAnyReplica(t *testing.T) {
	const keys = 1200
	r := rig.Start(t)
	topic := r.Stream("customers", api.Settings{Seal: "none", Compacted: new(true)})
	user := r.User("crm", "read,insert,update stream:"+topic)
	producer, old := user.At(r.AddReplica()).Client(kgo.ProducerLinger(0)), strings.Repeat("old ", 2500) // three portions in all
	var pairs []string
	for key := range keys {
		pairs = append(pairs, strconv.Itoa(key), old)
	}
	put(r, producer, topic, pairs...)
	rig.Run(t, r.Admin, 0, "stream", "alter", topic, "--seal", "record", "--yes")

	var writing sync.WaitGroup
	resealed, updated := make(chan struct{}), map[string]bool{}
	writing.Go(func() {
		for i := 0; i < keys/2; i++ {
			select {
			case <-resealed:
				return
			default:
			}
			key := strconv.Itoa(i * 401 % keys)
			if err := producer.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("new")}).FirstErr(); err != nil {
				t.Error(err)
			}
			updated[key] = true
		}
	})
	result, err := r.Admin.Control().Reseal(r.Context(), topic, func(api.Resealed) {})
	close(resealed)
	writing.Wait()
	r.Must(err)
	put(r, producer, topic, "end", "")

	// A reader of uncommitted records would notice even a copy that was aborted.
	for key, last := range table(r, user.Client(kgo.ConsumeTopics(topic))) {
		if key != "end" && (updated[key] != (string(last.Value) == "new") || last.Offset < keys) {
			t.Fatalf("key %s, updated %v, ends as %.8q at offset %d", key, updated[key], last.Value, last.Offset)
		}
	}
	if result.Resealed < keys/2 || len(updated) == 0 {
		t.Errorf("%d were resealed beside %d writes", result.Resealed, len(updated))
	}
}

func TestAppendThatWasOvertakenIsAborted(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("customers", api.Settings{Seal: "none"})
	cluster, err := kafka.Connect(r.Context(), r.Brokers)
	r.Must(err)
	defer cluster.Close()
	put(r, r.Direct(), topic, "k", "newer")
	if err := cluster.AppendAt(r.Context(), r.Name("t"), topic, 0, 0, []record.Record{{Key: []byte("k"), Value: []byte("stale"), Timestamp: 1}}); !errors.Is(err, kafka.ErrOvertaken) {
		t.Errorf("got %v", err)
	}
	put(r, r.Direct(), topic, "end", "")
	if got := table(r, r.Direct(kgo.ConsumeTopics(topic), committed))["k"]; string(got.Value) != "newer" {
		t.Errorf("got %q", got.Value)
	}
}
