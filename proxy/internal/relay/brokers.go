package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/weirproxy/weir/internal/wire"
)

// anyBroker is what a client means when it connects to the bootstrap address.
const anyBroker int32 = -1

// brokers is the upstream cluster as last seen: where each broker is, and what it speaks.
type brokers struct {
	endpoint wire.Endpoint
	once     singleflight.Group

	mu        sync.Mutex
	addresses map[int32]string
	versions  map[int32]spoken
	refreshed time.Time
}

type spoken struct {
	*kmsg.ApiVersionsResponse
	at time.Time
}

func newBrokers(e wire.Endpoint) *brokers {
	return &brokers{endpoint: e, addresses: map[int32]string{}, versions: map[int32]spoken{}}
}

func (b *brokers) learn(node int32, a wire.Address) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.addresses[node]; !known && len(b.addresses) >= maxBrokers {
		return fmt.Errorf("the cluster names more than %d brokers", maxBrokers)
	}
	b.addresses[node] = net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
	return nil
}

func (b *brokers) nodes() []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.addresses)), func(n int32) bool { return n == anyBroker })
}

func (b *brokers) address(node int32) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addresses[node]
}

// refresh asks the cluster for its brokers, at most once a second.
func (b *brokers) refresh(ctx context.Context) error {
	_, err, _ := b.once.Do("brokers", func() (any, error) {
		if time.Since(b.refreshed) < time.Second {
			return nil, nil
		}
		defer func() { b.refreshed = time.Now() }()
		link, err := b.dial(ctx, anyBroker)
		if err != nil {
			return nil, err
		}
		defer link.Close()
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, link)
		if err != nil {
			return nil, err
		}
		for _, broker := range resp.Brokers {
			if broker.NodeID >= 0 {
				err = errors.Join(err, b.learn(broker.NodeID, wire.Address{Host: broker.Host, Port: broker.Port}))
			}
		}
		return nil, err
	})
	return err
}

func (b *brokers) dial(ctx context.Context, node int32) (*Link, error) {
	dial := b.dialNode
	if node == anyBroker {
		dial = b.dialAny
	}
	link, err := dial(ctx, node)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		delete(b.versions, node) // so that the next client is turned away before it logs in
		return nil, err
	}
	if node == anyBroker {
		b.addresses[node] = link.address
	}
	b.versions[node] = spoken{link.versions, time.Now()}
	return link, nil
}

func (b *brokers) dialAddress(ctx context.Context, address string) (*Link, error) {
	return DialLink(ctx, b.endpoint, address)
}

// dialNode looks again if the broker is not where it was, since it may have moved.
func (b *brokers) dialNode(ctx context.Context, node int32) (link *Link, err error) {
	old, err := b.address(node), fmt.Errorf("the cluster has no broker %d", node)
	if old != "" {
		if link, err = b.dialAddress(ctx, old); err == nil {
			return link, nil
		}
	}
	if b.refresh(ctx) == nil && b.address(node) != old {
		return b.dialAddress(ctx, b.address(node))
	}
	return nil, err
}

// dialAny stays with the broker that answered last, so that the versions offered at
// the bootstrap address are those of the broker behind it.
func (b *brokers) dialAny(ctx context.Context, _ int32) (*Link, error) {
	candidates := append([]string{b.address(anyBroker)}, b.endpoint.Seeds...)
	for _, node := range b.nodes() {
		candidates = append(candidates, b.address(node))
	}
	err := errors.New("no broker's address is configured")
	for i, address := range candidates {
		if address == "" || slices.Index(candidates, address) < i {
			continue
		}
		var link *Link
		if link, err = b.dialAddress(ctx, address); err == nil || errors.Is(err, kerr.SaslAuthenticationFailed) {
			return link, err
		}
	}
	return nil, err
}

// spokenBy returns a broker's API versions. Clients ask before they log in, so
// however many do, the broker is asked rarely.
func (b *brokers) spokenBy(ctx context.Context, node int32) (*kmsg.ApiVersionsResponse, error) {
	b.mu.Lock()
	known := b.versions[node]
	b.mu.Unlock()
	if known.ApiVersionsResponse != nil && time.Since(known.at) < refreshEvery {
		return known.ApiVersionsResponse, nil
	}
	versions, err, _ := b.once.Do(strconv.Itoa(int(node)), func() (any, error) {
		link, err := b.dial(ctx, node)
		if err != nil {
			return nil, err
		}
		link.Close()
		return link.versions, nil
	})
	if err != nil {
		return nil, err
	}
	return versions.(*kmsg.ApiVersionsResponse), nil
}
