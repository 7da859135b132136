package bench

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

type writerFunc func(line string)

func (f writerFunc) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t *testing.T, brokers int) (addresses []string, cluster *kafka.Cluster) {
	t.Helper()
	broker, err := embedded.Start(embedded.Options{Brokers: brokers})
	check(t, err)
	t.Cleanup(broker.Close)
	cluster, err = kafka.Connect(t.Context(), wire.Endpoint{Seeds: broker.Addrs()})
	check(t, err)
	t.Cleanup(cluster.Close)
	return broker.Addrs(), cluster
}

func tiny(t *testing.T, brokers []string, parts ...string) Options {
	o := Options{Settings: Defaults(), Executable: rig.Binary(t), Progress: io.Discard}
	o.Parts, o.Records, o.Batches, o.Repeats, o.Time, o.Bytes = parts, []int{200}, []int{4 << 10}, 1, minTime, minBytes
	o.Upstream.Brokers, o.keystore = brokers, filepath.Join(weirtest.Root(), "keymgmt", "testdata", "keystore.pem")
	return o
}

// runTidily runs on a cluster that has a stranger's topic, and checks that the run leaves that and nothing else.
func runTidily(ctx context.Context, t *testing.T, edit func(*Options), parts ...string) (*Results, error) {
	t.Helper()
	const strangers = "weir-bench-of-someone-else"
	brokers, cluster := startBroker(t, 2)
	_, err := cluster.CreateTopic(t.Context(), kafka.Topic{Name: strangers})
	check(t, err)
	o := tiny(t, brokers, parts...)
	edit(&o)
	check(t, o.Check())
	var pids []int
	progress, temp := o.Progress, t.TempDir()
	o.Progress = writerFunc(func(line string) {
		if found := regexp.MustCompile(`PID (\d+)`).FindStringSubmatch(line); found != nil {
			pid, _ := strconv.Atoi(found[1])
			pids = append(pids, pid)
		}
		_, _ = io.WriteString(progress, line)
	})
	o.tempDir, o.warmLimit = temp, 1

	results, runErr := Run(ctx, o)

	topics, err := cluster.Topics(t.Context())
	if err != nil || len(topics) != 1 || topics[0].Name != strangers {
		t.Errorf("the cluster is left with %v, %v", topics, err)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	if len(pids) < 2 || slices.ContainsFunc(pids, func(pid int) bool { return syscall.Kill(pid, 0) == nil }) {
		t.Errorf("of the processes %v, one is missing or still runs", pids)
	}
	return results, runErr
}

func TestARunMeasuresEveryArmAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "rain.csv")
	check(t, os.WriteFile(data, []byte("station,mm\n"+strings.Repeat("harbour,1.5\n", 300)), 0o600))
	r, err := runTidily(t.Context(), t, func(o *Options) { o.Data = []string{data} }, Throughput, Latency, Storage)
	check(t, err)

	if len(r.Throughput) != len(Arms)*len(directions) || len(r.Latency) != len(latencyArms) || len(r.Storage) != 2 || r.Brokers != 2 {
		t.Fatalf("rows are missing: %+v", r)
	}
	stored := map[string]float64{}
	for _, row := range r.Throughput {
		stored[row.Arm] = row.StoredPerRecord
		if row.Records == 0 || row.MeanBatch == 0 || (row.PeakMemory.Median > 0) != (row.Arm != Direct) || (row.Bare.Median > 0) != (throughGateway(row.Arm) && row.Arm != Plain) {
			t.Errorf("%+v", row)
		}
	}
	if sized, sealed := stored[RelaySized], stored[Sealed]; sealed < stored[Relay]+16 || sized < sealed-10 || sized > sealed+10 {
		t.Errorf("the sized relay should store what the sealed arm does: %v", stored)
	}
	for _, row := range r.Latency {
		if row.Records == 0 || row.P50.Median <= 0 || row.P50.Median > row.P99.Median || row.P99.Median > row.P999.Median || row.Offered != r.Latency[0].Offered {
			t.Errorf("%+v", row)
		}
	}
	if s := r.Storage[1]; s.Data != "rain.csv" || s.Records != 300 || s.Unencrypted >= s.Values || s.SealedByBatch >= s.Values || s.SealedByRecord <= s.Values {
		t.Errorf("only sealing by record should undo compression: %+v", s)
	}
	var tables strings.Builder
	check(t, r.WriteTables(&tables))
	for _, want := range append([]string{"Produce: 200B records, 4KiB batches", "p99/relay", "rain.csv"}, Arms...) {
		if !strings.Contains(tables.String(), want) {
			t.Errorf("no %q in\n%s", want, &tables)
		}
	}
	_, err = json.Marshal(r) // which refuses NaN and infinity
	check(t, err)
}

func TestScaleAndMemoryRunWithTheCrowdsThatTheyName(t *testing.T) {
	weirtest.Slow(t)
	t.Parallel()
	r, err := runTidily(t.Context(), t, func(*Options) {}, Scale, Memory)
	check(t, err)
	if len(r.Scale) != 6 || slices.ContainsFunc(r.Scale, func(s ScaleRow) bool { return s.To != 10*s.From || s.From == 0 }) {
		t.Errorf("%+v", r.Scale)
	}
	if m := r.Memory; m.Consumers != 200 || m.Stalled != 50 || m.Peak == 0 || m.Budget == 0 || m.ProducedPerSecond == 0 {
		t.Errorf("%+v", m)
	}
}

func TestAnInterruptedRunLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := runTidily(ctx, t, func(o *Options) {
		o.Arms, o.Repeats = []string{Direct}, maxRepeats
		o.Progress = writerFunc(func(line string) {
			if strings.Contains(line, "repeat 2 ") {
				time.AfterFunc(minTime, interrupt) // so that it tends to fall within a trial
			}
		})
	}, Throughput)
	if !errors.Is(err, client.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestARunThatFailsLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	_, err := runTidily(t.Context(), t, func(o *Options) { o.Peers = []string{"absent=" + filepath.Join(t.TempDir(), "absent")} }, Throughput)
	if err == nil || !strings.Contains(err.Error(), `cannot start the peer "absent"`) {
		t.Errorf("got %v", err)
	}
}

func TestARunUsesTheBrokersTLSAndLogin(t *testing.T) {
	t.Parallel()
	o := tiny(t, nil, Throughput)
	made, err := node.Init(t.TempDir(), node.InitOptions{Keystore: o.keystore})
	check(t, err)
	config, err := node.LoadConfig(made.Config)
	check(t, err)
	certificate, err := login.ServerTLS(config.Gateway.TLS, nil)
	check(t, err)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(certificate), kfake.EnableSASL(), kfake.Superuser(login.SCRAMSHA512, "weir", "pass: 'word'"))
	check(t, err)
	defer broker.Close()
	o.Arms, o.warmLimit, o.Upstream = []string{Direct, Sealed}, 1, node.Upstream{
		Brokers: broker.ListenAddrs(), TLS: node.UpstreamTLS{Enabled: true, CA: made.CA, Cert: config.Gateway.TLS.Cert, Key: config.Gateway.TLS.Key},
		SASL: node.UpstreamSASL{Mechanism: login.SCRAMSHA512, User: "weir", Password: "pass: 'word'"},
	}
	if r, err := Run(t.Context(), o); err != nil || len(r.Throughput) != 3*len(directions) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestLatencyIsNeverOfTheRelayAloneUnlessThatWasAskedFor(t *testing.T) {
	for arms, want := range map[string]string{"batch": "relay,sealed", "relay-tuned": "relay,sealed", "plain,signed": "relay,signed", "relay": "relay"} {
		s := Settings{Arms: strings.Split(arms, ",")}
		if got := strings.Join(s.latencyArmNames(), ","); got != want {
			t.Errorf("--arms %s measures %s, want %s", arms, got, want)
		}
	}
}

func TestAPeerBringsTheArmThatItIsHeldAgainst(t *testing.T) {
	s := Settings{Arms: []string{Direct}}
	for encrypts, want := range map[bool]string{true: Sealed, false: Plain} {
		if got := s.armNamesBeside([]Peer{{Encrypts: encrypts}}); !slices.Equal(got, []string{Direct, Relay, want}) {
			t.Errorf("got %v, want %s among them", got, want)
		}
	}
}

func TestAnArmThatRanOutOfRoundsIsNotCalledWarm(t *testing.T) {
	t.Parallel()
	var progress strings.Builder
	_, err := runTidily(t.Context(), t, func(o *Options) { o.Arms, o.Progress = []string{Relay}, &progress }, Throughput)
	if check(t, err); !strings.Contains(progress.String(), "relay: may not be warm yet") {
		t.Errorf("one round cannot show that an arm is warm:\n%s", &progress)
	}
}
