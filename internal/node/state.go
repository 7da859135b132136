package node

import (
	"context"
	"fmt"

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
func OpenState(ctx context.Context, c *Config) (*State, error) {
	keys, cluster, err := c.reachKeys(ctx)
	if err != nil {
		return nil, err
	}
	s := &State{Cluster: cluster}
	if err := s.open(ctx, c, keys, journal.Config{Anchors: keys.Anchors}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// reachKeys opens the provider first, so that a mistake there is found without a broker.
func (c *Config) reachKeys(ctx context.Context) (keymgmt.Config, *kafka.Cluster, error) {
	keys, err := c.Keys.Keyring(ctx)
	if err != nil {
		return keys, nil, err
	}
	upstream, err := c.Upstream.Endpoint()
	if err != nil {
		return keys, nil, err
	}
	cluster, err := kafka.Connect(ctx, upstream)
	return keys, cluster, err
}

// open looks at the catalog first: one in use shows that there must be keys.
func (s *State) open(ctx context.Context, c *Config, keys keymgmt.Config, catalog journal.Config) (err error) {
	if catalog.Log, err = s.Cluster.Log(ctx, c.Upstream.TopicPrefix+catalogTopic, false); err != nil {
		return err
	}
	if keys.InUse, err = journal.InUse(ctx, catalog.Log); err != nil {
		return err
	}
	topic := c.Upstream.TopicPrefix + keysTopic
	if found, err := s.Cluster.Topics(ctx, topic); err != nil {
		return err
	} else if len(found) == 0 && keys.InUse {
		return fmt.Errorf("the topic %q is missing, and nothing that Weir sealed opens without it\n"+
			"hint: restore the topic, or its keys with \"weir keys import\"; Weir does not start afresh over it", topic)
	}
	if keys.Log, err = s.Cluster.Log(ctx, topic, false); err != nil {
		return err
	}
	if s.Keys, err = keymgmt.Open(ctx, keys); err != nil {
		return err
	}
	catalog.Keys = s.Keys
	s.Journal, err = journal.Open(ctx, catalog)
	return err
}

// Close ends the connections to the brokers.
func (s *State) Close() { s.Cluster.Close() }
