package batch

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// zstdBatches makes a record of each line, ten to a millisecond, and batches them as franz-go would.
func (f *fixture) zstdBatches(text []byte, size int) (batches [][]byte, count int) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	f.Must(err)
	var records []record.Record
	filled := 0
	flush := func() {
		var b kmsg.RecordBatch
		f.Must(b.ReadFrom(rig.Batch(records)))
		compressed, codec := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = compressed, int16(codec)
		batches, records, filled = append(batches, rig.Encode(&b)), nil, 0
	}
	for line := range bytes.Lines(text) {
		const framing = 9
		if filled+len(line)+framing > size {
			flush()
		}
		records = append(records, record.Record{Timestamp: began + int64(count/10), Value: bytes.TrimSpace(line)})
		filled, count = filled+len(line)+framing, count+1
	}
	flush()
	return batches, count
}

func (f *fixture) storedBytes(topic string, wantRecords int) (size int) {
	f.t.Helper()
	records := 0
	for _, batch := range f.StoredBatches(topic, 0) {
		size, records = size+len(batch.Raw), records+int(batch.Count)
	}
	if records != wantRecords {
		f.t.Fatalf("%s holds %d records, of %d", topic, records, wantRecords)
	}
	return size
}

func TestASealedTopicTakesAtMostAFifthMoreThanABareOne(t *testing.T) {
	dir := weirtest.SharedData(t, "streams")
	f := start(t, api.Settings{})
	files, err := os.ReadDir(dir)
	if err != nil || len(files) == 0 {
		t.Fatalf("no samples in %s: %v", dir, err)
	}
	direct := f.Direct()
	for i, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		f.Must(err)
		for _, kiB := range []int{16, 256} {
			batches, count := f.zstdBatches(text, kiB<<10)
			sealed, bare := f.stream(fmt.Sprint("sealed-", i, "-", kiB), api.Settings{}), f.bareTopic(fmt.Sprint("bare-", i, "-", kiB))
			f.store(f.writer, sealed, 0, batches...)
			f.store(direct, bare, 0, batches...)
			got, base := f.storedBytes(sealed, count), f.storedBytes(bare, count)
			report := t.Logf
			if got*5 > base*6 {
				report = t.Errorf
			}
			report("%s in batches of %d KiB: %d bytes sealed, %d bare: %.3f times", file.Name(), kiB, got, base, float64(got)/float64(base))
		}
	}
}
