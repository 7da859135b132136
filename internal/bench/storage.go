package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/node"
)

const (
	// maxData is how much of a file is used.
	maxData = 64 << 20
	// minMark is the length from which ciphertext does not hold a value by chance.
	minMark = 8
)

// A StorageRow is the bytes of batches that one replica holds for the same records, from producers that use zstd.
type StorageRow struct {
	Data    string `json:"data"`
	Batch   int    `json:"batch"`
	Records int    `json:"records"`
	Values  int    `json:"value_bytes"`

	Unencrypted    int `json:"unencrypted"`
	SealedByRecord int `json:"sealed_by_record"`
	SealedByBatch  int `json:"sealed_by_batch"`

	RecordOverUnencrypted float64 `json:"record_over_unencrypted"`
	BatchOverUnencrypted  float64 `json:"batch_over_unencrypted"`
}

type dataset struct {
	name   string
	values [][]byte
}

// readData reads the user's files, so that a bad one is found before anything is started.
func (s *Settings) readData(ctx context.Context) (sets []dataset, err error) {
	for _, path := range s.Data {
		values, err := readValues(ctx, path, slices.Min(s.Batches)-batchOverhead)
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err // or the path would be there twice
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		sets = append(sets, dataset{filepath.Base(path), values})
	}
	return sets, nil
}

func readValues(ctx context.Context, path string, longest int) (values [][]byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in, err := rows.Open(ctx, file, rows.Options{Name: path})
	if err != nil {
		return nil, withoutFlags(err)
	}
	defer in.Close()
	for size := 0; size < maxData; {
		row, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, withoutFlags(err)
		}
		if len(row.Value) > longest {
			return nil, fmt.Errorf("line %d: a record of %d bytes does not fit in a batch\nhint: pass larger --batches", row.Line, len(row.Value))
		}
		values, size = append(values, row.Value), size+len(row.Value)+1
	}
	if len(values) == 0 {
		return nil, errors.New("it has no rows")
	}
	return values, nil
}

// withoutFlags replaces a hint that names flags of "weir produce", which this command lacks.
func withoutFlags(err error) error {
	if problem, hint, _ := strings.Cut(err.Error(), "\nhint: "); strings.Contains(hint, "--") {
		return errors.New(problem + "\nhint: --data takes UTF-8: a .jsonl file with a JSON value on each line, or a .csv file with commas, decimal points and a header")
	}
	return err
}

func (b *bench) storage(ctx context.Context) error {
	arms, err := b.arms(ctx, []string{Direct, Sealed, Batch})
	if err != nil {
		return err
	}
	var sets []dataset
	for _, size := range b.Records {
		values := b.sample(size).values
		sets = append(sets, dataset{fmt.Sprintf("generated, %v", node.Size(size)), values[:min(len(values), max(b.Bytes/size, 1))]})
	}
	for _, set := range append(sets, b.data...) {
		b.say("storage: %q", set.name)
		for _, batch := range b.Batches {
			sizes := map[string]int{}
			for _, a := range arms {
				if sizes[a.name], err = b.store(ctx, a, set.values, batch); err != nil {
					return err
				}
			}
			row := StorageRow{
				Data: set.name, Batch: batch, Records: len(set.values),
				Unencrypted: sizes[Direct], SealedByRecord: sizes[Sealed], SealedByBatch: sizes[Batch],
				RecordOverUnencrypted: float64(sizes[Sealed]) / float64(sizes[Direct]),
				BatchOverUnencrypted:  float64(sizes[Batch]) / float64(sizes[Direct]),
			}
			for _, value := range set.values {
				row.Values += len(value)
			}
			b.results.Storage = append(b.results.Storage, row)
		}
	}
	return nil
}

// store writes values to one partition in full batches, reads them back, and returns what the broker holds.
func (b *bench) store(ctx context.Context, a *arm, values [][]byte, batch int) (size int, err error) {
	err = b.withTopic(ctx, a, 1, func(ctx context.Context, topic string) error {
		compressor, err := newWholeBatchZstd()
		if err != nil {
			return err
		}
		l, batched := load{Shape: Shape{Batch: batch}, compression: "zstd", linger: time.Minute}, make(batchedRecords, len(values))
		client, err := newClient(a.produce, append(l.producerOptions(topic), kgo.WithCompressor(compressor), kgo.ManualFlushing(), kgo.WithHooks(batched))...)
		if err != nil {
			return err
		}
		defer client.Close()
		if err := sendInFullBatches(ctx, client, batched, values); err != nil {
			return err
		}
		if err := readBack(ctx, client, topic, values); err != nil {
			return err
		}
		mark := slices.MaxFunc(values, func(a, b []byte) int { return len(a) - len(b) })
		s, err := b.readStored(ctx, topic, 0, math.MaxInt, mark)
		if size = s.bytes; err != nil || len(mark) < minMark {
			return err
		}
		return s.check(a)
	})
	return size, err
}

// batchedRecords receives once for each record that the client puts in a batch.
type batchedRecords chan struct{}

func (b batchedRecords) OnProduceRecordPartitioned(*kgo.Record, int32) { b <- struct{}{} }

// sendInFullBatches flushes only when every record is in a batch. Records wait for the topic's
// metadata, and a flush that met them on their way would send short batches, which compress worse.
func sendInFullBatches(ctx context.Context, client *kgo.Client, batched batchedRecords, values [][]byte) error {
	refused, refuse := context.WithCancel(ctx)
	defer refuse()
	p, now := &producer{Client: client}, time.Now() // one timestamp, or a slower arm's would take more room
	answered := func(r *kgo.Record, err error) {
		if p.answered(r, err); err != nil {
			refuse()
		}
	}
	for _, value := range values {
		client.Produce(ctx, &kgo.Record{Value: value, Timestamp: now}, answered)
	}
	for range values {
		select {
		case <-batched:
		case <-refused.Done():
		}
	}
	return p.finish(ctx)
}

// A wholeBatchZstd looks for repeats throughout a batch, as the gateway does. franz-go's own
// looks back 64 KiB, which would make the unencrypted topic larger than it need be.
type wholeBatchZstd struct{ encoder *zstd.Encoder }

func newWholeBatchZstd() (wholeBatchZstd, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(maxBatch), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	return wholeBatchZstd{encoder}, err
}

func (z wholeBatchZstd) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return z.encoder.EncodeAll(src, dst.Bytes()), kgo.CodecZstd
}

func readBack(ctx context.Context, client *kgo.Client, topic string, values [][]byte) error {
	client.AddConsumePartitions(fromStart(topic, 0))
	for len(values) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if len(values) == 0 || !bytes.Equal(r.Value, values[0]) {
				return errOtherRecords
			}
			values = values[1:]
		}
	}
	return nil
}
