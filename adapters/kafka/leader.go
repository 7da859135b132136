package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

// A layout is where a topic's partitions were when a broker was last asked.
type layout struct {
	id      record.ID
	leaders []leader // by partition
}

// A leader is the address of a request about one partition.
type leader struct {
	topic     string
	topicID   record.ID
	partition int32
	broker    int // -1 during an election
	// epoch makes a broker that has been deposed refuse the request.
	epoch int32
}

// A finalError is not worth another try.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

var errNoAnswer = errors.New("the broker's answer leaves out what was asked for")

// metadata asks about the named topics, or about all. It creates none.
func metadata(ctx context.Context, broker kmsg.Requestor, names ...string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req.RequestWith(ctx, broker)
}

// absent reports whether a topic's error code means that there is no such topic.
func absent(code int16) bool {
	return code == kerr.UnknownTopicOrPartition.Code || code == kerr.InvalidTopicException.Code
}

func layoutIn(resp *kmsg.MetadataResponse, topic string) (*layout, error) {
	if len(resp.Topics) != 1 {
		return nil, errNoAnswer
	}
	t := resp.Topics[0]
	if absent(t.ErrorCode) {
		return nil, ErrNoTopic
	}
	if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
		return nil, err
	}
	l := &layout{id: t.TopicID, leaders: make([]leader, len(t.Partitions))}
	for _, p := range t.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(l.leaders) || l.leaders[p.Partition].topic != "" {
			return nil, errNoAnswer
		}
		l.leaders[p.Partition] = leader{topic, t.TopicID, p.Partition, int(p.Leader), p.LeaderEpoch}
	}
	return l, nil
}

// locate asks where a topic is, and remembers the answer.
func (c *Cluster) locate(ctx context.Context, topic string) (*layout, error) {
	resp, err := metadata(ctx, c.client, topic)
	if err != nil {
		return nil, err
	}
	l, err := layoutIn(resp, topic)
	if err != nil {
		return nil, err
	}
	var seeds []string
	for _, b := range resp.Brokers {
		seeds = append(seeds, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layouts[topic] = l
	if len(seeds) > 0 {
		c.seeds = seeds
	}
	return l, nil
}

func (c *Cluster) forget(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.layouts, topic)
}

func (c *Cluster) leaderOf(ctx context.Context, topic string, partition int32) (leader, error) {
	c.mu.Lock()
	l := c.layouts[topic]
	c.mu.Unlock()
	if l == nil || int(partition) >= len(l.leaders) {
		var err error
		if l, err = c.locate(ctx, topic); err != nil {
			return leader{}, err
		}
	}
	if partition < 0 || int(partition) >= len(l.leaders) {
		return leader{}, fmt.Errorf("it has no partition %d: %w", partition, ErrNoTopic)
	}
	if l.leaders[partition].broker < 0 {
		return leader{}, kerr.LeaderNotAvailable
	}
	return l.leaders[partition], nil
}

// atLeader calls try with a partition's leader, and follows the leader if it moves.
func (c *Cluster) atLeader(ctx context.Context, topic string, partition int32, try func(leader) error) error {
	return c.retry(ctx, func() error {
		l, err := c.leaderOf(ctx, topic, partition)
		if err == nil {
			err = try(l)
		}
		if err != nil {
			c.forget(topic)
		}
		return err
	})
}

// retry calls try until it succeeds, fails for good or has had its time.
func (c *Cluster) retry(ctx context.Context, try func() error) error {
	began := time.Now()
	for tries := 1; ; tries++ {
		err := try()
		if err == nil || !mayPass(err, tries) || time.Since(began) > patience {
			return err
		}
		select {
		case <-time.After(backoff(tries)):
		case <-c.life.Done():
			return kgo.ErrClientClosed
		case <-ctx.Done():
			if errors.Is(err, ctx.Err()) {
				return err
			}
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

func mayPass(err error, tries int) bool {
	if errors.Is(err, ErrNoTopic) {
		return tries < 5 // one broker hears of a new topic a moment after another
	}
	if _, final := errors.AsType[finalError](err); final {
		return false
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable
	}
	return true
}

func backoff(tries int) time.Duration {
	d := min(firstRetry<<min(tries, 10), lastRetry)
	return d/2 + rand.N(d/2)
}
