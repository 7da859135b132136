package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/wire"
)

// The arms, besides peers.
const (
	Direct     = "direct"
	Relay      = "relay"
	RelaySized = "relay-sized" // the relay, carrying records as large as sealed ones
	RelayTuned = "relay-tuned" // a relay that saves system calls, as the gateway does
	Plain      = "plain"
	Sealed     = "sealed"
	Signed     = "signed"   // and sealed
	Filtered   = "filtered" // and sealed and signed
	Batch      = "batch"    // sealed by batch
)

// Arms lists the arms in the order in which they are shown.
var Arms = []string{Direct, Relay, RelaySized, RelayTuned, Plain, Sealed, Signed, Filtered, Batch}

// streams are the arms that go through the gateway.
var streams = map[string]api.Settings{
	Plain:    {Seal: string(catalog.SealNone), Signatures: api.Optional},
	Sealed:   {Seal: string(catalog.SealRecord), Signatures: api.Optional},
	Signed:   {Seal: string(catalog.SealRecord), Signatures: api.Required},
	Filtered: {Seal: string(catalog.SealRecord), Signatures: api.Required},
	Batch:    {Seal: string(catalog.SealBatch), Signatures: api.Optional},
}

// An arm is one way from the clients to the brokers.
type arm struct {
	name             string
	produce, consume []kgo.Opt
	encrypts         bool

	middle *child // nil if nothing is in between
	pid    int    // of the process that is measured
	topic  string // set if only one will do
}

// armNames adds the relay to the chosen arms if one of them is held against it.
func (s *Settings) armNames() []string {
	needsRelay := slices.ContainsFunc(s.Arms, throughGateway)
	return slices.DeleteFunc(slices.Clone(Arms), func(name string) bool {
		return !slices.Contains(s.Arms, name) && (name != Relay || !needsRelay)
	})
}

func throughGateway(arm string) bool {
	_, found := streams[arm]
	return found
}

func (b *bench) arm(ctx context.Context, name string) (a *arm, err error) {
	a = &arm{name: name}
	switch name {
	case Direct:
		a.consume = kafka.ClientOptions(b.upstream)
	case Relay, RelaySized, RelayTuned:
		relay := b.relays[name == RelayTuned]
		brokers := wire.Endpoint{Seeds: slices.Collect(maps.Values(b.brokers)), SASL: b.upstream.SASL}
		a.consume = append(kafka.ClientOptions(brokers), kgo.Dialer(relay.dial))
		a.middle, a.pid = relay.child, relay.pid()
	default:
		a.consume, err = b.login(source)
		a.middle, a.pid, a.encrypts = b.gateway.child, b.gateway.pid(), name != Plain
	}
	if a.produce = a.consume; err == nil && streams[name].Signatures == api.Required {
		a.produce, err = b.signing(ctx)
	}
	if err == nil && name == Filtered {
		a.consume, err = b.login(analyst)
	}
	return a, err
}

func (b *bench) arms(ctx context.Context, names []string) (arms []*arm, err error) {
	for _, name := range names {
		a, err := b.arm(ctx, name)
		if err != nil {
			return nil, err
		}
		arms = append(arms, a)
	}
	return arms, nil
}

func (b *bench) peerArm(p *peerChild) *arm {
	options := kafka.ClientOptions(wire.Endpoint{Seeds: []string{p.bootstrap}, TLS: b.tls})
	return &arm{name: p.Name, produce: options, consume: options, encrypts: p.Encrypts, middle: p.child, pid: p.proxyPID, topic: p.topic}
}

// withTopic lends use a new topic for an arm, and deletes it. After an error that is left to uninstall.
func (b *bench) withTopic(ctx context.Context, a *arm, partitions int, use func(ctx context.Context, topic string) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, trialPatience+20*b.Time)
	defer cancel()
	topic := a.topic
	if topic == "" {
		topic = b.newTopicName()
	}
	// Whatever the cluster's defaults, the brokers store batches as they come.
	configs := map[string]string{"max.message.bytes": strconv.Itoa(catalog.SealedMessageBytes), "compression.type": "producer", "cleanup.policy": "delete"}
	settings, isStream := streams[a.name]
	if isStream {
		settings.Partitions, settings.Config = int32(partitions), configs
		_, err = b.gateway.admin.CreateStream(ctx, api.CreateStream{Name: topic, Settings: settings})
	} else {
		_, err = b.cluster.CreateTopic(ctx, kafka.Topic{Name: topic, Partitions: partitions, Configs: configs})
	}
	if err == nil {
		err = use(ctx, topic)
	}
	switch {
	case err != nil && a.middle != nil:
		return fmt.Errorf("%s: %w", a.name, a.middle.explain(err))
	case err != nil:
		return fmt.Errorf("%s: %w", a.name, err)
	case isStream:
		_, err = b.gateway.admin.DropStream(ctx, topic)
		return err
	}
	return b.cluster.DeleteTopic(ctx, topic)
}
