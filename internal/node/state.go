package node

import (
	"context"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/keymgmt"
)

// A State is an installation's keys and catalog, with no gateway. It takes no lease,
// and leaves the state folder alone.
type State struct {
	Cluster *kafka.Cluster
	Keys    *keymgmt.Keyring
	Journal *journal.Journal
}

// OpenState reads the keys and the catalog. It needs only the key provider and the brokers.
func OpenState(ctx context.Context, c *Config) (_ *State, err error) {
	provider, err := c.Keys.Open(ctx)
	if err != nil {
		return nil, err
	}
	upstream, err := c.Upstream.Endpoint()
	if err != nil {
		return nil, err
	}
	s := new(State)
	if s.Cluster, err = kafka.Connect(ctx, upstream); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	keysLog, err := s.Cluster.Log(ctx, c.Upstream.TopicPrefix+keysTopic, false)
	if err != nil {
		return nil, err
	}
	if s.Keys, err = keymgmt.Open(ctx, keymgmt.Config{Provider: provider, Log: keysLog}); err != nil {
		return nil, err
	}
	catalogLog, err := s.Cluster.Log(ctx, c.Upstream.TopicPrefix+catalogTopic, false)
	if err != nil {
		return nil, err
	}
	if s.Journal, err = journal.Open(ctx, journal.Config{Log: catalogLog, Keys: s.Keys}); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connections to the brokers.
func (s *State) Close() { s.Cluster.Close() }
