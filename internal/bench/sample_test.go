package bench

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/wire"
)

func TestSampleValuesAreJSONOfTheAskedSize(t *testing.T) {
	for _, size := range []int{minRecord, 1 << 10, maxRecord} {
		s := newSample(size)
		for i, value := range s.values {
			if len(value) != size || !json.Valid(value) || identify(value, s.values) != i || (s.masked[i] == nil) != (i%2 == 1) {
				t.Fatalf("value %d of size %d: %.200s", i, size, value)
			}
		}
	}
}

func FuzzIdentify(f *testing.F) {
	s := newSample(1 << 10)
	f.Add(s.values[3])
	f.Add(s.masked[4])
	f.Add([]byte(`{"id":999999}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if i := identify(value, s.masked); i >= 0 && (i%2 == 1 || !bytes.Equal(value, s.masked[i])) {
			t.Errorf("%q was taken for value %d", value, i)
		}
	})
}

// A second writer stands in for a proxy that changes what passes through it.
func TestAnArmThatChangesRepeatsOrExposesRecordsFails(t *testing.T) {
	brokers, cluster := startBroker(t, 1)
	b := &bench{Options: Options{Settings: Settings{Compression: "none", Time: minTime, Bytes: minBytes}}, samples: map[int]*sample{}}
	b.installation = &installation{cluster: cluster, upstream: wire.Endpoint{Seeds: brokers}, prefix: "t"}
	l := b.load(Shape{200, 4 << 10})
	for want, c := range map[string]struct {
		planted  []byte
		encrypts bool
	}{
		"is not what was expected":       {planted: bytes.Replace(l.sample.values[0], []byte("east"), []byte("East"), 1)},
		"other records than were sent":   {planted: l.sample.values[5]},
		"but the broker holds plaintext": {encrypts: true},
	} {
		a, err := b.arm(t.Context(), Direct)
		check(t, err)
		topic := b.newTopicName()
		_, err = cluster.CreateTopic(t.Context(), kafka.Topic{Name: topic, Partitions: l.partitions})
		check(t, err)
		if a.encrypts = c.encrypts; c.planted != nil {
			other, err := newClient(a.produce, l.producerOptions(topic)...)
			check(t, err)
			check(t, other.ProduceSync(t.Context(), &kgo.Record{Value: c.planted}).FirstErr())
			other.Close()
		}
		if _, err := b.trialOn(t.Context(), a, l, topic); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
