package node

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/record"
)

// An auditLog is the audit log's topic.
type auditLog struct {
	record.Log
	admin *kadm.Client
	name  string
}

func openAuditTopic(ctx context.Context, cluster *kafka.Cluster, c *Config) (audit.Topic, error) {
	name := c.Upstream.TopicPrefix + "audit"
	log, err := cluster.Log(ctx, name, false)
	return auditLog{log, kadm.NewClient(cluster.Client()), name}, err
}

func (l auditLog) Bounds(ctx context.Context) (start, end int64, err error) {
	if start, err = l.offset(l.admin.ListStartOffsets(ctx, l.name)); err == nil {
		end, err = l.offset(l.admin.ListEndOffsets(ctx, l.name))
	}
	return start, end, err
}

func (l auditLog) OffsetAt(ctx context.Context, t time.Time) (int64, error) {
	return l.offset(l.admin.ListOffsetsAfterMilli(ctx, t.UnixMilli(), l.name))
}

func (l auditLog) offset(listed kadm.ListedOffsets, err error) (int64, error) {
	if err == nil {
		err = listed.Error()
	}
	found, ok := listed.Lookup(l.name, 0)
	if err != nil {
		return 0, fmt.Errorf("cannot find the offsets of %q: %w", l.name, err)
	} else if !ok {
		return 0, fmt.Errorf("cannot find the offsets of %q: the brokers have no such topic", l.name)
	}
	return found.Offset, nil
}

func (l auditLog) DeleteBefore(ctx context.Context, offset int64) error {
	var before kadm.Offsets
	before.AddOffset(l.name, 0, offset, -1)
	deleted, err := l.admin.DeleteRecords(ctx, before)
	if err == nil {
		err = deleted.Error()
	}
	if err != nil {
		return fmt.Errorf("cannot delete records of %q: %w\nhint: Weir's user at the brokers must be allowed to delete from that topic", l.name, err)
	}
	return nil
}
