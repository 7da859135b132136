package weirtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An outcome stands in for a test, and notes how it was ended.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Skip(args ...any)  { o.ended = "skip: " + fmt.Sprint(args...); runtime.Goexit() }
func (o *outcome) Fatal(args ...any) { o.ended = "fail: " + fmt.Sprint(args...); runtime.Goexit() }

func outcomeOf(t *testing.T, body func(testing.TB)) string {
	o, done := &outcome{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		body(o)
	}()
	<-done
	return o.ended
}

func TestMissingProgramSkipsButFailsInCI(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for ci, want := range map[string]string{"": "skip: kcat is not installed", "true": "fail: kcat is not installed"} {
		t.Setenv("CI", ci)
		if got := outcomeOf(t, func(t testing.TB) { Need(t, "kcat") }); got != want {
			t.Errorf("with CI=%q, got %q, want %q", ci, got, want)
		}
	}
}

func TestKafkaIsNeverDownloadedByATest(t *testing.T) {
	Need(t, "bash")
	Need(t, "java")
	cache := t.TempDir()
	t.Setenv("WEIR_KAFKA_CACHE", cache)
	t.Setenv("CI", "")
	got := outcomeOf(t, func(t testing.TB) { StartKafka(t, KafkaOptions{}) })
	if !strings.HasPrefix(got, "skip: ") || !strings.Contains(got, "scripts/kafka fetch") {
		t.Errorf("got %q, want a skip that says how to fetch Kafka", got)
	}
	if entries, _ := os.ReadDir(cache); len(entries) > 0 {
		t.Errorf("the cache now holds %v", entries)
	}
}

func TestClusterOutlivesAnyOneBroker(t *testing.T) {
	Slow(t)
	for _, version := range []string{"", "3.9.2"} {
		t.Run("version="+version, func(t *testing.T) {
			k := StartKafka(t, KafkaOptions{Brokers: 3, Version: version, SASL: true, Set: map[string]string{"num.partitions": "3"}})
			ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
			defer cancel()
			client, err := kgo.NewClient(kgo.SeedBrokers(k.Addrs...), kgo.SASL(k.Endpoint().SASL),
				kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			var want []string
			produce := func(when string) {
				for partition := range int32(3) {
					value := fmt.Sprint(when, "/", partition)
					if err := client.ProduceSync(ctx, &kgo.Record{Partition: partition, Value: []byte(value)}).FirstErr(); err != nil {
						t.Fatalf("producing %s: %v", value, err)
					}
					want = append(want, value)
				}
			}
			produce("all-up")
			for n := 1; n <= 3; n++ {
				k.Kill(n)
				produce(fmt.Sprint("without-", n))
				k.Restart(n)
			}

			out, err := KafkaTool(t, "console-consumer", "--bootstrap-server", strings.Join(k.Addrs, ","), "--command-config", k.ClientConfig,
				"--topic", "t", "--from-beginning", "--max-messages", fmt.Sprint(len(want)), "--timeout-ms", "60000").Output()
			if got := slices.Sorted(strings.FieldsSeq(string(out))); err != nil || !slices.Equal(got, want) {
				t.Errorf("the console consumer printed %q (%v), want %q", got, err, want)
			}
			if _, err := os.Stat(filepath.Join(k.Dir, "broker-3", "data", "t-0")); err != nil {
				t.Error(err)
			}
		})
	}
}
