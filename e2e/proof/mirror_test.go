package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt"
)

// trusting starts a second site, with keys of its own, that trusts the first as "east".
func trusting(t *testing.T, east *rig.Rig, options rig.Options) *rig.Rig {
	keystore := filepath.Join(t.TempDir(), "keystore.pem")
	east.Must(keymgmt.CreateKeystore(keystore, ""))
	options.Configure = func(c *node.Config) { c.Keys.Keystore, c.Sites = keystore, node.Sites{"east": east.ConfigFile()} }
	return rig.Start(t, options)
}

func mirror(t *testing.T, east, west *rig.Rig, original, topic string) *rig.User {
	stream, err := east.Admin.Control().Stream(east.Context(), original)
	east.Must(err)
	rig.Run(t, west.Admin, 0, "stream", "attach", topic, "--owner", "admin")
	_, errs := rig.Run(t, west.Admin, 1, "stream", "alter", topic, "--mirror-of", "north:"+stream.ID)
	weirtest.Says(t, errs, "trusts no site")
	rig.Run(t, west.Admin, 0, "stream", "alter", topic, "--mirror-of", "east:"+stream.ID)
	return west.User("reader", "read,insert stream:"+topic)
}

func TestMirrorOpensEvenOnceTheFirstSiteIsGone(t *testing.T) {
	brokers, err := embedded.Start(embedded.Options{Brokers: 1})
	if err != nil {
		t.Fatal(err)
	}
	closeBrokers := sync.OnceFunc(brokers.Close)
	t.Cleanup(closeBrokers)
	east := rig.Start(t, rig.Options{Brokers: brokers.Addrs()})
	west := trusting(t, east, rig.Options{})
	original, other, topic := east.Stream("quotes", api.Settings{SealKeys: new(true)}), east.Stream("other", api.Settings{}), west.Name("east.quotes")
	_, err = kadm.NewClient(west.Direct()).CreateTopic(west.Context(), 1, -1, nil, topic)
	west.Must(err)
	reader, producer := mirror(t, east, west, original, topic), east.User("exchange", "insert stream:"+east.Name("*")).Signing()

	east.Produce(producer, original, "before")
	west.Plant(topic, east.Stored(original, 1)...)
	reader.Read(topic, 1)
	rig.Run(t, east.Admin, 0, "keys", "rotate", original)
	east.Produce(producer, original, "after")
	west.Plant(topic, east.Stored(original, 2)[1])
	if got := reader.Read(topic, 2); rig.Header(got[1], "weir-source") != "exchange" {
		t.Errorf("got the headers %q", got[1].Headers)
	}
	if err := reader.Client().ProduceSync(west.Context(), &kgo.Record{Topic: topic, Value: []byte("x")}).FirstErr(); err == nil {
		t.Error("a mirror takes a write")
	}

	east.Produce(producer, other, "of another stream")
	west.Plant(topic, east.Stored(other, 1)...)
	out, _ := rig.Run(t, west.Admin, 1, "verify", topic)
	weirtest.Says(t, out, "2 with a good seal", "bad seal", "offset 2")
	rig.Run(t, west.Admin, 0, "stream", "alter", topic, "--on-invalid", "skip")

	east.Stop()
	closeBrokers()
	west.Stop()
	west.Must(west.Start())
	if got := rig.Values(reader.Read(topic, 2)); !slices.Equal(got, []string{"before", "after"}) {
		t.Errorf("got %q", got)
	}
}

func TestTopicCopiedByMirrorMakerOpensAtTheOtherSite(t *testing.T) {
	weirtest.Slow(t)
	east := rig.Start(t, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{})})
	west := trusting(t, east, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{})})
	original := east.Stream("quotes", api.Settings{Partitions: 3, Signatures: api.Required})
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprintf("quote %03d", i))
	}
	east.Produce(east.User("exchange", "insert stream:"+original).Signing(kgo.RecordPartitioner(kgo.RoundRobinPartitioner())), original, want...)

	config := filepath.Join(t.TempDir(), "mm2.properties")
	east.Must(os.WriteFile(config, fmt.Appendf(nil, `clusters=east,west
east.bootstrap.servers=%s
west.bootstrap.servers=%s
east->west.enabled=true
east->west.topics=%s
emit.heartbeats.enabled=false
emit.checkpoints.enabled=false
replication.factor=1
offset-syncs.topic.replication.factor=1
offset.storage.replication.factor=1
offset.storage.partitions=1
status.storage.replication.factor=1
config.storage.replication.factor=1
`, strings.Join(east.Brokers.Seeds, ","), strings.Join(west.Brokers.Seeds, ","), original), 0o600))
	mirrorMaker := weirtest.MirrorMaker(t, config)
	east.Must(mirrorMaker.Start())
	t.Cleanup(func() { _ = mirrorMaker.Wait() }) // the end of the test kills it

	topic := "east." + original
	west.Stored(topic, len(want))
	got := rig.Values(mirror(t, east, west, original, topic).Read(topic, len(want)))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
