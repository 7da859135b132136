package interop

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestEverySampleFileComesBackToEveryClientAndNeverReachesABroker(t *testing.T) {
	r := onKafka(t, rig.Options{})
	kafkaDir := os.Getenv("WEIR_TEST_KAFKA_DIR")
	if kafkaDir == "" {
		t.Skip("this test reads the brokers' files; set WEIR_TEST_KAFKA_DIR")
	}
	files, err := filepath.Glob(filepath.Join(weirtest.SharedData(t, "streams"), "*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no sample files: %v", err)
	}
	p := newPublication(t, r)
	for _, file := range files {
		p.withWeirProduce(file)
		p.withKcat(file)
	}

	t.Run("Java", func(t *testing.T) {
		out := run(t, consoleConsumer(t, p.reader, r.Name("java"), p.topics(), "--max-messages", strconv.Itoa(len(p.rows()))))
		p.check(t, r.Name("java"), parseRows(t, out))
	})
	t.Run("kcat", p.readWithKcat)
	t.Run("kafka-go", p.readWithKafkaGo)
	t.Run("straight from a broker", p.readAroundWeir)
	t.Run("in the brokers' files", func(t *testing.T) {
		// The control: the same search finds every payload of a stream that is not sealed.
		wanted, plain := p.payloads(), p.plainCopy(t, filepath.Join(filepath.Dir(files[0]), "stocks.csv"))
		partitions, err := filepath.Glob(filepath.Join(kafkaDir, "broker-*", "data", "*"+r.Name("*")))
		r.Must(err)
		stored := map[string]int{}
		for _, dir := range partitions {
			topic, segments := strings.TrimSuffix(filepath.Base(dir), "-0"), readSegments(t, dir)
			stored[topic] += len(segments)
			if found := wanted.in(segments); topic == plain.topic && len(found) < len(plain.values) {
				t.Errorf("the search finds only %d of the %d plain payloads in %s", len(found), len(plain.values), dir)
			} else if topic != plain.topic && len(found) > 0 {
				t.Errorf("%s holds %d payloads, such as %q", dir, len(found), found[0])
			}
		}
		for topic, values := range p.sent {
			if size := len(strings.Join(values, "")); stored[topic] < size {
				t.Errorf("only %d bytes of %s were searched, and %d were sent", stored[topic], topic, size)
			}
		}
		if stored[plain.topic] == 0 {
			t.Error("the plain stream's files were not searched")
		}
	})
}

func TestFilesComeBackToKafkaGoAndKcat(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "quotes.jsonl")
	quotes := numbered(`{"symbol":"ACME", "trader":"Zoë ☃", "n":%d}`, 0, 2000)
	if err := os.WriteFile(file, []byte(strings.Join(quotes, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	p := newPublication(t, rig.Start(t))
	p.withWeirProduce(file)
	if _, err := exec.LookPath("kcat"); err == nil {
		p.withKcat(file)
	}
	t.Run("kafka-go", p.readWithKafkaGo)
	t.Run("kcat", func(t *testing.T) { weirtest.Need(t, "kcat"); p.readWithKcat(t) })
	t.Run("straight from a broker", p.readAroundWeir)
}

// A publication is files that went into sealed, signed streams: one for each file and way in.
type publication struct {
	t              *testing.T
	r              *rig.Rig
	source, reader *rig.User
	sidecar        string
	sent           map[string][]string // values, by topic
}

func newPublication(t *testing.T, r *rig.Rig) *publication {
	p := &publication{t: t, r: r, sent: map[string][]string{}}
	p.source, p.reader = r.User("exchange", "write stream:"+r.Name("*")), r.User("premium", "read stream:"+r.Name("*"))
	sign := start(t, p.source.Weir("sign", "--listen", "127.0.0.1:0", "--json"))
	var ready struct{ Bootstrap string }
	sign.await("weir sign listens", func() bool { return json.Unmarshal([]byte(sign.out.String()), &ready) == nil })
	p.sidecar = ready.Bootstrap
	return p
}

func (p *publication) stream(way, file string) string {
	return p.r.Stream(way+"-"+filepath.Base(file), api.Settings{Signatures: api.Required})
}

func (p *publication) withWeirProduce(file string) {
	topic := p.stream("produce", file)
	run(p.t, p.source.Weir("produce", topic, file, "--header", "topic="+topic))
	if p.sent[topic] = lines(readFile(p.t, file)); filepath.Ext(file) == ".csv" {
		p.sent[topic] = asJSON(p.t, file)
	}
}

func (p *publication) withKcat(file string) {
	topic := p.stream("kcat", file)
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	p.kcat(p.t, topic, file, codecs[len(p.sent)%len(codecs)])
	p.sent[topic] = lines(readFile(p.t, file))
}

func (p *publication) kcat(t *testing.T, topic, file, codec string) {
	run(t, exec.CommandContext(t.Context(), weirtest.Need(t, "kcat"), "-P", "-b", p.sidecar, "-t", topic, "-z", codec,
		"-H", "topic="+topic, "-X", "enable.idempotence=true", "-l", file))
}

type plainStream struct {
	topic  string
	values []string
}

func (p *publication) plainCopy(t *testing.T, file string) plainStream {
	topic := p.r.Stream("plain", api.Settings{Seal: "none"})
	p.kcat(t, topic, file, "none")
	return plainStream{topic, lines(readFile(t, file))}
}

func (p *publication) topics() []string { return slices.Sorted(maps.Keys(p.sent)) }

func (p *publication) rows() (rows []row) {
	for topic, values := range p.sent {
		for offset, value := range values {
			rows = append(rows, row{topic, int64(offset), value})
		}
	}
	return rows
}

// check compares what a group read, and then committed, with what was sent.
func (p *publication) check(t *testing.T, group string, got []row) {
	t.Helper()
	sameRows(t, got, p.rows())
	admin := kadm.NewClient(p.r.Direct())
	for topic, values := range p.sent {
		if at := committed(p.r, admin, group, topic); at != int64(len(values)) {
			t.Errorf("the group committed %d in %s, want %d", at, topic, len(values))
		}
	}
}

func (p *publication) readWithKcat(t *testing.T) {
	group := p.r.Name("kcat")
	p.check(t, group, parseRows(t, run(t, kcatToTheEnd(p.reader, group, p.topics()...))))
}

func (p *publication) readWithKafkaGo(t *testing.T) {
	group := p.r.Name("kafka-go")
	p.check(t, group, kafkaGo(t, p.r, p.reader, group, p.topics()...)(len(p.rows())))
}

// readAroundWeir would see through compression, which a search of files would not.
func (p *publication) readAroundWeir(t *testing.T) {
	stored, err := p.r.Poll(p.r.Direct(kgo.ConsumeTopics(p.topics()...)), len(p.rows()))
	if err != nil {
		t.Fatal(err)
	}
	wanted := p.payloads()
	for _, rec := range stored {
		if found := wanted.in(fmt.Sprintf("%s%s%s", rec.Key, rec.Value, rec.Headers)); len(found) > 0 {
			t.Fatalf("offset %d of %s shows %q", rec.Offset, rec.Topic, found[0])
		}
	}
	if row := p.rows()[0]; len(wanted.in("…"+row.value)) == 0 {
		t.Errorf("the search misses %q", row.value)
	}
}

// payloads holds the end of each value, where rows differ most.
type payloads map[[endSize]byte]bool

const endSize = 12

func (p *publication) payloads() payloads {
	ends := payloads{}
	for _, row := range p.rows() {
		ends[[endSize]byte([]byte(row.value[len(row.value)-endSize:]))] = true
	}
	return ends
}

func (ends payloads) in(text string) (found []string) {
	for rest := []byte(text); len(rest) >= endSize; rest = rest[1:] {
		if ends[[endSize]byte(rest)] {
			found = append(found, string(rest[:endSize]))
		}
	}
	return found
}

// readSegments joins a partition's files, but for its indexes, which hold only numbers.
func readSegments(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), "index") {
			all.WriteString(readFile(t, filepath.Join(dir, e.Name())))
		}
	}
	return all.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// asJSON is what the manual promises for a CSV file, worked out without Weir's reader.
func asJSON(t *testing.T, file string) (objects []string) {
	table, err := csv.NewReader(strings.NewReader(readFile(t, file))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	names, table := table[0], table[1:]
	isText := make([]bool, len(names))
	for i := range names {
		isText[i] = slices.ContainsFunc(table, func(cells []string) bool { return cells[i] != "" && !json.Valid([]byte(cells[i])) })
	}
	for _, cells := range table {
		for i, cell := range cells {
			if cell == "" {
				cell = "null"
			} else if isText[i] {
				cell = strconv.Quote(cell)
			}
			cells[i] = strconv.Quote(names[i]) + ":" + cell
		}
		objects = append(objects, "{"+strings.Join(cells, ",")+"}")
	}
	return objects
}
