package keys

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// weir runs a command, checks its exit status, and returns what it printed on both streams.
func weir(t *testing.T, u *rig.User, status int, args ...string) string {
	t.Helper()
	cmd := u.Weir(args...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("weir %q: %v, want status %d:\n%s", args, err, status, &out)
	}
	return out.String()
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("%q is not in:\n%v", part, got)
		}
	}
}

func wantValues(t *testing.T, u *rig.User, topic string, want ...string) {
	t.Helper()
	if got := rig.Values(u.Read(topic, len(want))); !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func wantAudited(t *testing.T, r *rig.Rig, user, text string) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprintf("the audit log to show %q by %s", text, user), func() bool {
		// By kind, since this very search is audited too.
		query := audit.Query{User: user, Text: text, Kinds: []record.EventKind{record.Changed, record.Withheld}}
		return len(must(r.Admin.Control().SearchAudit(r.Context(), query)).Entries) > 0
	})
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	must(0, os.WriteFile(path, []byte(text+"\n"), 0o600))
	return path
}

// An ownTopic is one of Weir's, as the brokers' administrator can handle it.
type ownTopic struct {
	t       *testing.T
	name    string
	cluster *kafka.Cluster
	rig     *rig.Rig
}

func own(t *testing.T, r *rig.Rig, name string) ownTopic {
	cluster := must(kafka.Connect(r.Context(), r.Brokers))
	t.Cleanup(cluster.Close)
	return ownTopic{t, r.InternalTopic(name), cluster, r}
}

func (o ownTopic) log() record.Log { return must(o.cluster.Log(o.rig.Context(), o.name, false)) }

func (o ownTopic) entries() (values [][]byte) {
	must(o.log().Read(o.rig.Context(), 0, func(e record.Entry) error {
		values = append(values, e.Value)
		return nil
	}))
	return values
}

func (o ownTopic) exists() bool { return len(must(o.cluster.Topics(o.rig.Context(), o.name))) > 0 }

func (o ownTopic) delete() {
	must(kadm.NewClient(o.cluster.Client()).DeleteTopic(o.rig.Context(), o.name))
	weirtest.Eventually(o.t, "the topic to go", func() bool { return !o.exists() })
}

func (o ownTopic) replace(values [][]byte) {
	o.delete()
	log := own(o.t, o.rig, strings.TrimPrefix(o.name, o.rig.InternalTopic(""))).log()
	for _, v := range values {
		must(log.Append(o.rig.Context(), nil, v))
	}
}

// load writes batches through each client until stop is called, which returns the
// values that were acknowledged. Any error fails the test.
func load(t *testing.T, r *rig.Rig, topic string, batch int, clients ...*kgo.Client) (stop func() []string) {
	ctx, patient := t.Context(), r.Context()
	ctx, cancel := context.WithCancel(ctx)
	var producers sync.WaitGroup
	written := make([][]string, len(clients))
	for i, c := range clients {
		producers.Go(func() {
			for ctx.Err() == nil {
				var records []*kgo.Record
				for range batch {
					records = append(records, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, "%d-%d", i, len(written[i])+len(records))})
				}
				if err := c.ProduceSync(patient, records...).FirstErr(); err != nil {
					t.Errorf("producer %d: %v", i, err)
					return
				}
				written[i] = append(written[i], rig.Values(records)...)
			}
		})
	}
	t.Cleanup(producers.Wait)
	return func() []string {
		cancel()
		producers.Wait()
		return slices.Concat(written...)
	}
}

func wantAll(t *testing.T, u *rig.User, topic string, written []string) {
	t.Helper()
	got := rig.Values(u.Read(topic, len(written)))
	slices.Sort(got)
	if len(written) == 0 || !slices.Equal(got, slices.Sorted(slices.Values(written))) {
		t.Fatalf("the %d records that were read are not the %d that were written", len(got), len(written))
	}
}
