package bench

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/node"
)

// The parts of a run.
const (
	Throughput = "throughput"
	Latency    = "latency"
	Scale      = "scale"
	Memory     = "memory"
	Storage    = "storage"
)

// Parts lists the parts in the order in which they run.
var Parts = []string{Throughput, Latency, Scale, Memory, Storage}

const (
	minRecord, maxRecord = 100, 256 << 10
	minBatch, maxBatch   = 1 << 10, 1 << 20
	minTime, maxTime     = 10 * time.Millisecond, time.Minute
	minBytes, maxBytes   = 64 << 10, 16 << 30
	maxRepeats           = 100
	// batchOverhead is more than a batch's header and one record's framing take.
	batchOverhead = 128
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

var peerName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,31}$`)

// Settings say what a run measures. Each is the flag of that name.
type Settings struct {
	Parts       []string      `json:"parts"`
	Arms        []string      `json:"arms"`
	Records     []int         `json:"records"`
	Batches     []int         `json:"batches"`
	Compression string        `json:"compression"`
	Repeats     int           `json:"repeats"`
	Time        time.Duration `json:"time_ns"`
	Bytes       int           `json:"bytes"`
	Data        []string      `json:"data,omitempty"`
}

// Options say what to measure, and where.
type Options struct {
	Settings
	Peers []string // each NAME=COMMAND
	// Upstream has no brokers for the embedded one.
	Upstream   node.Upstream
	Plot       string // the file that the caller will draw the results in
	Executable string // the weir command
	Progress   io.Writer

	// For tests.
	keystore  string // spares the making of an RSA key
	tempDir   string
	warmLimit int // in place of maxWarmRounds
}

// Defaults returns the settings of a full run.
func Defaults() Settings {
	return Settings{
		Parts: Parts, Arms: Arms, Records: []int{100, 1 << 10}, Batches: []int{16 << 10, 256 << 10},
		Compression: "none", Repeats: 3, Time: time.Second, Bytes: 192 << 20,
	}
}

// Check reports options that are wrong whatever the cluster.
func (o *Options) Check() error {
	for _, err := range []error{
		oneOf("--parts", o.Parts, Parts),
		oneOf("--arms", o.Arms, Arms),
		oneOf("--compression", []string{o.Compression}, slices.Sorted(maps.Keys(codecs))),
		sizesWithin("--records", o.Records, minRecord, maxRecord),
		sizesWithin("--batches", o.Batches, minBatch, maxBatch),
		sizesWithin("--bytes", []int{o.Bytes}, minBytes, maxBytes),
		o.checkPeers(),
	} {
		if err != nil {
			return err
		}
	}
	switch largest, smallest := slices.Max(o.Records), slices.Min(o.Batches); {
	case largest+batchOverhead > smallest:
		return fmt.Errorf("a record of %v does not fit in a batch of %v\nhint: pass smaller --records or larger --batches", node.Size(largest), node.Size(smallest))
	case o.Repeats < 1 || o.Repeats > maxRepeats:
		return fmt.Errorf("--repeats is from 1 to %d", maxRepeats)
	case o.Time < minTime || o.Time > maxTime:
		return fmt.Errorf("--time is from %v to %v", minTime, maxTime)
	case len(o.Data) > 0 && !o.has(Storage):
		return errors.New("--data is for the part \"storage\"\nhint: add it to --parts")
	case o.Plot != "" && !o.has(Throughput):
		return errors.New("--plot draws the part \"throughput\"\nhint: add it to --parts")
	case !isFolder(filepath.Dir(o.Plot)):
		return fmt.Errorf("--plot cannot be written: there is no folder %s", filepath.Dir(o.Plot))
	case len(o.Peers) > 0 && !o.has(Throughput):
		return errors.New("--peer is for the part \"throughput\"\nhint: add it to --parts")
	}
	return nil
}

func (o *Options) checkPeers() error {
	taken := slices.Clone(Arms)
	for _, peer := range o.Peers {
		switch name, command := splitPeer(peer); {
		case !peerName.MatchString(name) || len(command) == 0:
			return errors.New("--peer is NAME=COMMAND\nhint: a name has up to 32 letters, digits, dots, dashes and underscores")
		case slices.Contains(taken, name):
			return fmt.Errorf("there is an arm named %q already\nhint: give the peer another name", name)
		case o.Upstream.TLS.Enabled || o.Upstream.SASL.User != "":
			return errors.New("a peer is given neither TLS nor a login for the brokers\nhint: measure peers on a plaintext cluster, with --upstream")
		default:
			taken = append(taken, name)
		}
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func oneOf(flag string, chosen, known []string) error {
	if len(chosen) == 0 {
		return fmt.Errorf("%s is empty\nhint: choose from %s", flag, strings.Join(known, ", "))
	}
	for _, word := range chosen {
		if !slices.Contains(known, word) {
			return fmt.Errorf("%s has no %q\nhint: choose from %s", flag, word, strings.Join(known, ", "))
		}
	}
	return nil
}

func sizesWithin(flag string, sizes []int, least, most int) error {
	if len(sizes) == 0 || slices.Min(sizes) < least || slices.Max(sizes) > most {
		return fmt.Errorf("%s is from %v to %v", flag, node.Size(least), node.Size(most))
	}
	if len(slices.Compact(slices.Sorted(slices.Values(sizes)))) < len(sizes) {
		return fmt.Errorf("%s names a size twice", flag)
	}
	return nil
}

func (s *Settings) has(part string) bool { return slices.Contains(s.Parts, part) }

// A Shape is the size of a record's value, and the most that a producer puts in one batch.
type Shape struct {
	Record int `json:"record"`
	Batch  int `json:"batch"`
}

func (s Shape) String() string {
	return fmt.Sprintf("%v records, %v batches", node.Size(s.Record), node.Size(s.Batch))
}

// perBatch is about how many records fill a batch. Kafka frames each in nine or ten bytes.
func (s Shape) perBatch() int { return max(s.Batch/(s.Record+10), 1) }

func (s *Settings) shapes() (shapes []Shape) {
	for _, record := range s.Records {
		for _, batch := range s.Batches {
			shapes = append(shapes, Shape{record, batch})
		}
	}
	return shapes
}
