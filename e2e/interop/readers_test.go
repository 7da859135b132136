package interop

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A row is a record of a stream with one partition.
type row struct {
	topic  string
	offset int64
	value  string
}

// sameRows compares each stream's rows in the order in which they were read.
func sameRows(t *testing.T, got, want []row) {
	t.Helper()
	byStream := func(a, b row) int { return cmp.Compare(a.topic, b.topic) }
	got, want = slices.SortedStableFunc(slices.Values(got), byStream), slices.SortedStableFunc(slices.Values(want), byStream)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d is %+v, want %+v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("read %d rows, want %d", len(got), len(want))
	}
}

// parseRows reads lines of the form "Offset:7 TAB topic:NAME,... TAB value". The console consumer
// cannot print a topic, so every record names its own in its first header.
func parseRows(t *testing.T, text string) (rows []row) {
	t.Helper()
	for _, line := range lines(text) {
		fields := strings.SplitN(strings.TrimPrefix(line, "Offset:"), "\t", 3)
		offset, err := strconv.ParseInt(fields[0], 10, 64)
		if err != nil || len(fields) != 3 {
			t.Fatalf("%q is not a record", line)
		}
		topic, _, _ := strings.Cut(strings.TrimPrefix(fields[1], "topic:"), ",")
		rows = append(rows, row{topic, offset, fields[2]})
	}
	return rows
}

func consoleConsumer(t *testing.T, u *rig.User, group string, topics []string, more ...string) *exec.Cmd {
	t.Helper()
	return weirtest.KafkaTool(t, "console-consumer", append([]string{
		"--bootstrap-server", u.Profile.Bootstrap, "--command-config", u.JavaConfig("auto.commit.interval.ms=200"),
		"--group", group, "--include", strings.Join(topics, "|"), "--from-beginning",
		"--formatter-property", "print.offset=true", "--formatter-property", "print.headers=true",
	}, more...)...)
}

// kcatToTheEnd reads in a group, and exits at the end of every partition.
func kcatToTheEnd(u *rig.User, group string, topics ...string) *exec.Cmd {
	return u.Kcat(append([]string{"-G", group, "-X", "auto.offset.reset=earliest", "-e", "-f", `Offset:%o\ttopic:%t\t%s\n`}, topics...)...)
}

// kafkaGo joins a group, and returns a function that reads and commits the next n rows.
func kafkaGo(t *testing.T, r *rig.Rig, u *rig.User, group string, topics ...string) func(n int) []row {
	t.Helper()
	login, err := scram.Mechanism(scram.SHA256, u.Name, u.Profile.Password.Reveal())
	r.Must(err)
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{u.Profile.Bootstrap}, GroupID: group, GroupTopics: topics, MaxWait: time.Second,
		Dialer: &kafka.Dialer{TLS: u.Endpoint().TLS, SASLMechanism: login},
	})
	t.Cleanup(func() { _ = reader.Close() })
	return func(n int) (rows []row) {
		t.Helper()
		ctx, last := r.Context(), map[string]kafka.Message{}
		for len(rows) < n {
			m, err := reader.FetchMessage(ctx)
			if err != nil {
				t.Fatalf("kafka-go read %d of %d rows: %v", len(rows), n, err)
			}
			rows, last[m.Topic] = append(rows, row{m.Topic, m.Offset, string(m.Value)}), m
		}
		for _, m := range last {
			if err := reader.CommitMessages(ctx, m); err != nil {
				t.Fatal(err)
			}
		}
		return rows
	}
}

// committed asks the brokers themselves where a group stands in partition 0, or returns -1.
func committed(r *rig.Rig, admin *kadm.Client, group, topic string) int64 {
	offsets, err := admin.FetchOffsets(r.Context(), group)
	if at, ok := offsets.Lookup(topic, 0); err == nil && ok {
		return at.At
	}
	return -1
}

func numbered(format string, from, to int) (values []string) {
	for i := from; i < to; i++ {
		values = append(values, fmt.Sprintf(format, i))
	}
	return values
}
