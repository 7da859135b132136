package node_test

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const cleanupPolicy = "cleanup.policy"

func policy(op kadm.IncrementalOp, value string) []kadm.AlterConfig {
	return []kadm.AlterConfig{{Op: op, Name: cleanupPolicy, Value: &value}}
}

var (
	deletePolicy = []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: cleanupPolicy}}
	otherSetting = []kadm.AlterConfig{{Name: "retention.ms", Value: new("86400000")}}
)

// configs changes topics' settings through the gateway.
type configs struct {
	*rig.Rig
	t     *testing.T
	admin *kadm.Client
}

func startConfigs(t *testing.T, options rig.Options) configs {
	r := rig.Start(t, options)
	return configs{r, t, kadm.NewClient(r.Admin.Client())}
}

// expect sends a change, first only to validate it. It must be refused for the cause, or
// accepted if that is empty, and leave the topic uncompacted.
func (c configs) expect(topic string, incremental bool, change []kadm.AlterConfig, cause string) {
	c.t.Helper()
	validate, alter := c.admin.ValidateAlterTopicConfigsState, c.admin.AlterTopicConfigsState
	if incremental {
		validate, alter = c.admin.ValidateAlterTopicConfigs, c.admin.AlterTopicConfigs
	}
	validated, err := validate(c.Context(), change, topic)
	c.Must(err)
	altered, err := alter(c.Context(), change, topic)
	c.Must(err)
	for _, got := range []kadm.AlterConfigsResponse{validated[0], altered[0]} {
		refused := errors.Is(got.Err, kerr.PolicyViolation) && strings.Contains(got.ErrMessage, cause) && strings.Contains(got.ErrMessage, "\nhint: ")
		if cause == "" && got.Err != nil || cause != "" && !refused {
			c.t.Errorf("got %v: %s; want %q", got.Err, got.ErrMessage, cause)
		}
	}
	if shown, err := c.Admin.Control().Stream(c.Context(), topic); err != nil || shown.Compacted || len(shown.Warnings) > 0 {
		c.t.Errorf("afterwards: %+v, %v", shown, err)
	}
}

func (c configs) expectResets(topic, cause string) {
	c.t.Helper()
	c.expect(topic, true, deletePolicy, cause)
	c.expect(topic, false, otherSetting, cause)
	c.expect(topic, true, otherSetting, "")
	c.expect(topic, false, policy(kadm.SetConfig, "delete"), "")
}

func TestKafkaClientsCannotCompactATopicThatMayHoldBlocks(t *testing.T) {
	t.Parallel()
	c := startConfigs(t, rig.Options{})
	is, was := c.Stream("is", api.Settings{Seal: "batch"}), c.Stream("was", api.Settings{Seal: "batch"})
	_, err := c.Admin.Control().AlterStream(c.Context(), was, api.AlterStream{Settings: api.Settings{Seal: "record"}})
	c.Must(err)
	for _, topic := range []string{is, was} {
		const cause = "sealed by batch"
		c.expect(topic, false, policy(kadm.SetConfig, "compact"), cause)
		c.expect(topic, true, policy(kadm.SetConfig, "delete,compact"), cause)
		c.expect(topic, true, policy(kadm.AppendConfig, "compact"), cause)
		c.expect(topic, true, append(policy(kadm.SetConfig, "compact"), policy(kadm.SetConfig, "delete")...), cause)
		if _, err := c.admin.CreateTopic(c.Context(), 1, 1, map[string]*string{cleanupPolicy: new("compact")}, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
			t.Errorf("creating it again: %v", err)
		}
		c.expect(topic, true, policy(kadm.SubtractConfig, "compact"), "")
		c.expectResets(topic, "")
	}

	never := c.Stream("never", api.Settings{})
	_, err = c.admin.AlterTopicConfigs(c.Context(), policy(kadm.AppendConfig, "compact"), never)
	c.Must(err)
	if shown, err := c.Admin.Control().Stream(c.Context(), never); err != nil || !shown.Compacted {
		t.Errorf("a stream without blocks was not made compacted: %v", err)
	}
}

// The embedded broker has no log.cleanup.policy, so it is made to answer as if it had.
func TestResetIsRefusedUnlessTheDefaultIsKnownNotToCompact(t *testing.T) {
	t.Parallel()
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(brokers.Close)
	c := startConfigs(t, rig.Options{Brokers: brokers.ListenAddrs()})
	compacts, silent := c.Stream("compacts", api.Settings{Seal: "batch"}), c.Stream("silent", api.Settings{Seal: "batch"})
	brokers.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		req := request.(*kmsg.DescribeConfigsRequest)
		if len(req.Resources[0].ConfigNames) != 1 {
			return nil, nil, false
		}
		setting := kmsg.DescribeConfigsResponseResourceConfig{Name: cleanupPolicy, Value: new("delete"), Source: kmsg.ConfigSourceDynamicTopicConfig}
		if req.Resources[0].ResourceName == compacts {
			setting.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				{Name: cleanupPolicy, Value: new("delete"), Source: kmsg.ConfigSourceDynamicTopicConfig},
				{Name: "log.cleanup.policy", Value: new("compact"), Source: kmsg.ConfigSourceStaticBrokerConfig},
				{Name: "log.cleanup.policy", Value: new("delete"), Source: kmsg.ConfigSourceDefaultConfig},
			}
		}
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{Configs: []kmsg.DescribeConfigsResponseResourceConfig{setting}}}
		return resp, nil, true
	})
	c.expectResets(compacts, "default, which compacts")
	c.expectResets(silent, "did not tell")
}

func TestBlocksAreSafeOnAKafkaThatCompactsByDefault(t *testing.T) {
	weirtest.Slow(t)
	c := startConfigs(t, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{Set: map[string]string{"log.cleanup.policy": "compact"}})})
	c.expectResets(c.Stream("ticks", api.Settings{Seal: "batch"}), "default, which compacts")
}

func TestMetricsCountCompactedStreamsAndNameNone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	ticks := r.Stream("ticks", api.Settings{Seal: "batch"})
	r.Stream("sound", api.Settings{Seal: "batch"})
	_, err := kadm.NewClient(r.Direct()).AlterTopicConfigs(r.Context(), policy(kadm.SetConfig, "compact"), ticks)
	r.Must(err)
	weirtest.Eventually(t, "the broker to compact", func() bool {
		shown, _ := r.Admin.Control().Stream(r.Context(), ticks)
		return len(shown.Warnings) > 0
	})

	replica := r.AddReplica(func(c *node.Config) { c.Metrics.Listen = "127.0.0.1:0" }) // it checks as it starts
	replica.AwaitLog("made compacted", ticks, "--compacted=false")
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(replica.AwaitLog("serving metrics"))
	fetch := func(method, path string) (int, string) {
		req, err := http.NewRequestWithContext(r.Context(), method, address+path, nil)
		r.Must(err)
		resp, err := http.DefaultClient.Do(req)
		r.Must(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		r.Must(err)
		return resp.StatusCode, string(body)
	}
	_, page := fetch("GET", "/metrics")
	for _, line := range []string{`weir_batch_sealed_streams_compacted 1$`, `weir_compaction_check_last_success_timestamp_seconds [1-9]`, `go_goroutines `, `process_cpu_seconds_total `} {
		if !regexp.MustCompile("(?m)^" + line).MatchString(page) {
			t.Errorf("%q is not in:\n%s", line, page)
		}
	}
	if strings.Contains(page, ticks) {
		t.Errorf("a name is in:\n%s", page)
	}
	for _, request := range [][2]string{{"POST", "/metrics"}, {"GET", "/"}, {"GET", "/debug/pprof/"}, {"GET", "/v1/streams"}} {
		if status, _ := fetch(request[0], request[1]); status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
			t.Errorf("%v got %d", request, status)
		}
	}
	if strings.Contains(r.Log(), "serving metrics") {
		t.Error("a replica serves metrics unasked")
	}
}
