package node

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// warnOfFewCopies finds topics that were created while some brokers were down.
func (n *Node) warnOfFewCopies(ctx context.Context) {
	topics, _ := n.cluster.Topics(ctx, n.config.Topics()...) // only a warning depends on it
	brokers := len(n.cluster.Client().DiscoveredBrokers())
	for _, t := range topics {
		if t.Replication < min(3, brokers) {
			n.log.Warn(`one of Weir's own topics has too few copies; "weir doctor" says how to mend that`,
				zap.String("topic", t.Name), zap.Int("replication", t.Replication), zap.Int("brokers", brokers))
		}
	}
}

func (n *Node) tendViews(context.Context) error {
	n.run(n.service.TendViews)
	return nil
}

func (s streams) Grown(ctx context.Context, base *catalog.Stream, partitions int) error {
	return s.service.Grown(ctx, base, partitions)
}

// A leaseLog ends the replica once no renewal can ever succeed. A restart opens the topic afresh.
type leaseLog struct {
	record.Log
	fail func(error)
}

func (l leaseLog) Append(ctx context.Context, key, value []byte) (int64, error) {
	offset, err := l.Log.Append(ctx, key, value)
	if errors.Is(err, kafka.ErrTopicReplaced) {
		l.fail(errors.New("the topic of the replicas' leases was deleted and made again\nhint: start Weir again; leases need no backup"))
	}
	return offset, err
}
