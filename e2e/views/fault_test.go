package views

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const quoteSchema = `{"type":"record","name":"Quote","fields":[{"name":"symbol","type":"string"},{"name":"price","type":"long"}]}`

// An outage is a market in Avro, whose registry is down before the gateway has seen the schema.
type outage struct {
	*market
	registry *schematest.Registry
	schema   int
	basic    *rig.User
}

func newOutage(t *testing.T) *outage {
	t.Parallel()
	o := &outage{registry: schematest.New(t)}
	o.market = newMarket(t, api.Settings{PayloadSettings: api.PayloadSettings{Format: "avro"}},
		rig.Options{Policy: basicPolicy, Configure: func(c *node.Config) { c.Schemas.URL = o.registry.URL }})
	o.basic = o.User("basic", "read stream:"+o.quotes)
	o.registry.SetDown(true)
	o.schema = o.registry.Register(o.quotes+"-value", schematest.Schema{Text: quoteSchema})
	return o
}

func (o *outage) avro(prices ...int64) (values []string) {
	for _, price := range prices {
		values = append(values, string(schematest.Frame(o.schema, binary.AppendVarint([]byte("\x08ACME"), price))))
	}
	return values
}

// endAfter lets the registry come back once it has been asked some more times.
func (o *outage) endAfter(requests int) {
	o.AwaitLog("halts at offset 0")
	requests += o.registry.Requests()
	weirtest.Eventually(o.t, "the gateway to try again", func() bool { return o.registry.Requests() >= requests })
	o.registry.SetDown(false)
}

func TestViewLosesNothingWhileTheRegistryIsDown(t *testing.T) {
	for name, read := range map[string]member{"franz-go": franzGo(), "kafka-go": kafkaGo, "kcat": kcat} {
		t.Run(name, func(t *testing.T) {
			if name == "kcat" {
				weirtest.Need(t, "kcat") // now, because a skip further down would leave endAfter waiting for a reader
			}
			o := newOutage(t)
			dear := o.dear()
			o.Produce(o.producer, o.quotes, o.avro(150, 1, 160)...)
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				o.endAfter(1)
			}()
			defer func() { <-ended }()
			same(t, read(o.market, o.Name("g"), dear, 2), o.avro(150, 160))
		})
	}
}

func TestViewOfAvroKeepsItsFramingOrComputesJSON(t *testing.T) {
	o := newOutage(t)
	o.registry.SetDown(false)
	o.Produce(o.producer, o.quotes, o.avro(1, 150)...)
	kept := o.view("kept", api.Selection{Where: "price > 100", Select: "symbol"})
	same(t, rig.Values(o.premium.Read(kept, 1)), o.avro(0)) // the schema needs a price
	computed := o.view("computed", api.Selection{Match: []string{"price=15?"}, Select: "symbol, price / 4 AS quarter"})
	same(t, rig.Values(o.premium.Read(computed, 1)), []string{`{"symbol":"ACME","quarter":37.5}`})

	altered, err := o.exchange.Control().AlterView(o.Context(), kept, api.AlterView{Where: new("prise > 100")})
	if err != nil || !strings.Contains(strings.Join(altered.Warnings, "\n"), "prise") {
		t.Errorf("a misspelt field gives the warnings %q (%v)", altered.Warnings, err)
	}
}

func (o *outage) shareMember(settings ...kmsg.IncrementalAlterConfigsRequestResourceConfig) *kgo.Client {
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: o.Name("share"),
		Configs: append(settings, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "share.auto.offset.reset", Value: new("earliest")}),
	}}}
	resp, err := req.RequestWith(o.Context(), o.Admin.Client())
	o.Must(err)
	o.Must(kerr.ErrorForCode(resp.Resources[0].ErrorCode))
	return o.basic.Client(kgo.ShareGroup(o.Name("share")), kgo.ConsumeTopics(o.quotes))
}

// attempts polls through retriable errors, and returns each record's offset and count of deliveries.
func (o *outage) attempts(c *kgo.Client, n int) (delivered []string) {
	for ctx := o.Context(); len(delivered) < n; {
		fetches := c.PollFetches(ctx)
		if err := fetches.Err(); !kerr.IsRetriable(err) {
			o.Must(err)
		}
		for _, r := range fetches.Records() {
			delivered = append(delivered, fmt.Sprintf("%d:%d", r.Offset, r.DeliveryCount()))
		}
	}
	return sorted(delivered)
}

func TestShareGroupSpendsNoAttemptOnAShortFault(t *testing.T) {
	o := newOutage(t)
	o.Produce(o.producer, o.quotes, o.avro(1, 2)...)
	c := o.shareMember()
	o.AwaitLog("halts at offset 0")
	o.Produce(o.producer, o.quotes, o.avro(3)...) // which is not to be acquired meanwhile
	o.endAfter(1)
	same(t, o.attempts(c, 3), []string{"0:1", "1:1", "2:1"})
}

func TestShareGroupSpendsOneAttemptOnAFaultThatOutlastsItsLocks(t *testing.T) {
	weirtest.Slow(t)
	o := newOutage(t)
	const lock = 15 * time.Second // the least that brokers allow
	o.Produce(o.producer, o.quotes, o.avro(1, 2)...)
	c := o.shareMember(kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "share.record.lock.duration.ms", Value: new(fmt.Sprint(lock.Milliseconds()))})
	o.AwaitLog("halts at offset 0")
	o.Produce(o.producer, o.quotes, o.avro(3)...)
	down, cancel := context.WithTimeout(o.Context(), 5*lock/2)
	defer cancel()
	for down.Err() == nil {
		if records := c.PollFetches(down).Records(); len(records) > 0 {
			t.Fatalf("%d records came unfiltered", len(records))
		}
	}
	o.registry.SetDown(false)
	same(t, o.attempts(c, 3), []string{"0:2", "1:2", "2:1"})
}

func TestShareGroupIsToldThatItCannotReadAView(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear, c := m.dear(), m.premium.Client()
	resp, err := (&kmsg.ShareGroupHeartbeatRequest{GroupID: m.Name("share"), MemberID: "m", SubscribedTopicNames: []string{dear}}).RequestWith(m.Context(), c)
	m.Must(err)
	if !errors.Is(kerr.ErrorForCode(resp.ErrorCode), kerr.InvalidRequest) || !strings.Contains(*resp.ErrorMessage, "cannot read a view") {
		t.Errorf("the answer is %+v", resp)
	}
	if groups, err := kadm.NewClient(c).ListGroups(m.Context()); err != nil || len(groups) > 0 {
		t.Errorf("the groups are %v (%v)", groups, err)
	}
}
