package proof

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func startCleaning(t *testing.T) *rig.Rig {
	if os.Getenv("WEIR_TEST_BROKERS") != "" {
		return rig.Start(t)
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "50"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
}

// K8, with plain and with sealed record keys.
func TestTombstoneCompactsItsKeyAwayAcrossARotationAndKeepsItsHeaders(t *testing.T) {
	r := startCleaning(t)
	user := r.User("owner", "read,insert,update,delete stream:"+r.Name("*"))
	for _, sealKeys := range []bool{false, true} {
		topic := r.Stream(fmt.Sprint("table-", sealKeys), api.Settings{
			Compacted: new(true), SealKeys: &sealKeys, Config: map[string]string{"segment.ms": "600000", "min.cleanable.dirty.ratio": "0"},
		})
		producer, began := user.Client(), time.Now().Add(-time.Hour)
		write := func(at time.Time, key string, value []byte, headers ...kgo.RecordHeader) {
			r.Must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Timestamp: at, Key: []byte(key), Value: value, Headers: headers}).FirstErr())
		}
		write(began, "customer-1", []byte("old"))
		write(began, "customer-2", []byte("kept"))
		rig.Run(t, r.Admin, 0, "keys", "rotate", topic)
		write(began, "customer-1", nil, kgo.RecordHeader{Key: "why", Value: []byte("closed")})
		write(time.Now(), "last", []byte("closes the segment"))

		weirtest.Eventually(t, "the log cleaner", func() bool { return r.Stored(topic, 1)[0].Offset == 1 })
		got := user.Read(topic, 3)
		if string(got[0].Key) != "customer-2" || string(got[1].Key) != "customer-1" || got[1].Value != nil || rig.Header(got[1], "why") != "closed" {
			t.Errorf("sealed keys %v: read %q, then %q=%q with %q", sealKeys, got[0].Key, got[1].Key, got[1].Value, got[1].Headers)
		}
		if hidden := !bytes.Contains(r.Stored(topic, 1)[0].Key, []byte("customer")); hidden != sealKeys {
			t.Errorf("sealed keys %v, and hidden %v", sealKeys, hidden)
		}
	}
}

func TestCompactedTopicNeverHoldsBothKindsOfKey(t *testing.T) {
	r := rig.Start(t)
	producer := r.User("writer", "insert,update stream:"+r.Name("*")).Client()
	write := func(topic string) {
		r.Must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("v")}).FirstErr())
	}
	refused := func(args ...string) {
		t.Helper()
		_, errs := rig.Run(t, r.Admin, 1, append([]string{"stream", "alter", "--yes"}, args...)...)
		weirtest.Says(t, errs, "both plain and sealed record keys")
	}
	plain, empty, log := r.Stream("plain", api.Settings{Compacted: new(true)}), r.Stream("empty", api.Settings{Compacted: new(true)}), r.Stream("log", api.Settings{})
	write(plain)
	refused(plain, "--seal-keys")

	rig.Run(t, r.Admin, 0, "stream", "alter", empty, "--seal-keys")
	write(empty)
	refused(empty, "--seal-keys=false")

	write(log)
	rig.Run(t, r.Admin, 0, "stream", "alter", log, "--seal-keys")
	refused(log, "--compacted")
}

func TestLabelsHoldThroughTheGateway(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("reports", api.Settings{Label: new("internal")})
	source, clerk, chief := r.User("source", "insert stream:"+topic), r.User("clerk", "read,alter stream:"+topic), r.User("chief", "read stream:"+topic)
	rig.Run(t, r.Admin, 0, "user", "alter", "clerk", "--clearance", "internal")
	rig.Run(t, r.Admin, 0, "user", "alter", "chief", "--clearance", "secret")
	secret := []kgo.RecordHeader{{Key: "weir-label", Value: []byte("secret")}}
	r.Must(source.Signing().ProduceSync(r.Context(),
		&kgo.Record{Topic: topic, Value: []byte("plan"), Headers: secret}, &kgo.Record{Topic: topic, Value: []byte("menu")}).FirstErr())

	// The clerk goes first: what is hidden from one reader must not be passed over for the next.
	if got := clerk.Read(topic, 1); !slices.Equal(rig.Values(got), []string{"menu"}) || rig.Header(got[0], "weir-label") != "internal" {
		t.Errorf("the clerk reads %q, with %q", rig.Values(got), got[0].Headers)
	}
	if got := chief.Read(topic, 2); rig.Header(got[0], "weir-label") != "secret" {
		t.Errorf("the chief reads %q", got[0].Headers)
	}
	rig.Run(t, r.Admin, 0, "verify", topic)

	for _, lowering := range [][]string{{"--label", "public"}, {"--label", "", "--seal", "none", "--yes"}} {
		_, errs := rig.Run(t, clerk, 1, append([]string{"stream", "alter", topic}, lowering...)...)
		weirtest.Says(t, errs, "declassify")
	}
	clerk.Granted("declassify stream:" + topic)
	rig.Run(t, clerk, 0, "stream", "alter", topic, "--label", "public")
	r.AwaitLog("declassified", "clerk")
}
