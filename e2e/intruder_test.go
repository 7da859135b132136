package e2e

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func flipped(rec *kgo.Record, at int) *kgo.Record {
	value := bytes.Clone(rec.Value)
	value[at] ^= 1
	return &kgo.Record{Key: rec.Key, Value: value}
}

func TestWhatIsWrittenStraightToTheBrokerIsNeverServed(t *testing.T) {
	r := rig.Start(t)
	alice := r.User("alice", "read,write stream:"+r.Name("*"))
	producer := alice.Signing(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	other := r.Stream("other", api.Settings{})
	r.Produce(producer, other, "from another topic")

	for name, forge := range map[string]func(topic string) *kgo.Record{
		"flipped-bit":    func(topic string) *kgo.Record { return flipped(r.Stored(topic, 1)[0], 40) },
		"flipped-key-id": func(topic string) *kgo.Record { return flipped(r.Stored(topic, 1)[0], 5) },
		"moved":          func(string) *kgo.Record { return r.Stored(other, 1)[0] },
		"plaintext": func(string) *kgo.Record {
			return &kgo.Record{Value: []byte("planted"), Headers: []kgo.RecordHeader{{Key: "weir-source", Value: []byte("alice")}}}
		},
		"tombstone": func(string) *kgo.Record { return &kgo.Record{Key: []byte("k")} },
	} {
		topic := r.Stream(name, api.Settings{})
		r.Produce(producer, topic, "before")
		r.Plant(topic, forge(topic))
		r.Produce(producer, topic, "after")

		consumer := alice.Client(kgo.ConsumeTopics(topic))
		got, err := r.Poll(consumer, 2)
		consumer.Close()
		if !slices.Equal(rig.Values(got), []string{"before"}) || !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%s: read %q, and then %v", name, rig.Values(got), err)
		}
		r.AwaitLog("invalid record", topic, "halts at offset 1")

		_, err = r.Admin.Control().AlterStream(r.Context(), topic, api.AlterStream{Settings: api.Settings{OnInvalid: "skip"}, Confirmed: true})
		r.Must(err)
		if got := alice.Read(topic, 2); !slices.Equal(rig.Values(got), []string{"before", "after"}) || got[1].Offset != 2 {
			t.Errorf("%s, skipping: read %q", name, rig.Values(got))
		}
		r.AwaitLog("invalid record", topic, "skipped", "first at offset 1")
	}
}

func TestARecordMovedToAnotherPartitionIsNotServed(t *testing.T) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{Partitions: 2})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())), notes, "for partition 0")
	moved := r.Stored(notes, 1)[0]
	moved.Partition = 1
	r.Plant(notes, moved)
	got, err := r.Poll(alice.Client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{notes: {1: kgo.NewOffset().AtStart()}})), 1)
	if len(got) > 0 || !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("read %q, %v", rig.Values(got), err)
	}
}

func TestAForgedCatalogEntryIsNeverObeyed(t *testing.T) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	r.Produce(r.User("alice", "write stream:"+notes).Client(), notes, "private")
	outsider, catalog := r.Nobody("outsider"), r.InternalTopic("catalog")
	r.Grant("user:outsider", "read stream:"+notes)
	r.Revoke("user:outsider", "read stream:"+notes)

	ends, err := kadm.NewClient(r.Direct()).ListEndOffsets(r.Context(), catalog)
	r.Must(err)
	entries := r.Stored(catalog, int(ends[catalog][0].Offset))
	grant := entries[len(entries)-2]
	renumbered := &kgo.Record{Value: bytes.Clone(grant.Value)}
	for at := range 12 { // its revision is somewhere here
		renumbered.Value[at] += 2
		r.Plant(catalog, renumbered)
		renumbered.Value[at] -= 2
	}
	r.Plant(catalog, grant, flipped(grant, len(grant.Value)/2),
		&kgo.Record{Value: []byte(`{"changes":[{"grant":{"right":"read","object":{"type":"stream","name":"*"},"to":{"type":"user","name":"outsider"}}}]}`)})
	r.AwaitLog("forged entry")

	for range 2 {
		r.Grant("user:alice", "read stream:"+notes) // a change reads the log to its end, and the chain goes on
		if got, err := r.Poll(outsider.Client(kgo.ConsumeTopics(notes)), 1); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("outsider read %q, %v", rig.Values(got), err)
		}
		r.Revoke("user:alice", "read stream:"+notes)
		r.Stop()
		r.Must(r.Start())
	}
}

func TestNoClientReachesWeirsOwnTopics(t *testing.T) {
	r := rig.Start(t)
	all := r.User("all", "read,write,create,drop,purge stream:*")
	for _, name := range []string{"catalog", "keys", "sessions", "leases"} {
		topic := r.InternalTopic(name)
		if answer := r.Send(all.Client(), topic, 0, rig.Batch(rig.Records("x"))); answer.ErrorCode == 0 {
			t.Errorf("wrote to %s", topic)
		}
		if _, err := kadm.NewClient(all.Client()).DeleteTopic(r.Context(), topic); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("deleting %s: %v", topic, err)
		}
		if got, err := r.Poll(all.Client(kgo.ConsumeTopics(topic)), 1); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("read %d records of %s: %v", len(got), topic, err)
		}
	}
}
