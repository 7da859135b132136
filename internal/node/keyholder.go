package node

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
)

// A Keyholder reads streams with a gateway's config, and no gateway.
type Keyholder struct {
	config *Config
	state  *State
	sites  []*site
	reader *pipeline.Keyholder
}

// OpenKeyholder needs only the key provider and the brokers.
func OpenKeyholder(ctx context.Context, c *Config) (*Keyholder, error) {
	state, err := OpenState(ctx, c)
	if err != nil {
		return nil, err
	}
	k, unheard := &Keyholder{config: c, state: state}, func(record.Event) {}
	sessions, err := state.Cluster.Log(ctx, c.Upstream.TopicPrefix+sessionsTopic, false)
	if err == nil {
		k.sites, err = openSites(ctx, c, state.Cluster, unheard)
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	k.reader = pipeline.NewKeyholder(pipeline.Config{
		Catalog: state.Journal.State, Keys: state.Keys, Sessions: sessions, Store: state.Cluster, Sites: byName(k.sites),
		Events: unheard, Now: time.Now, Freshness: c.Sources.Freshness, MaxBatch: int(c.Limits.Batch),
	})
	return k, nil
}

// Close ends the connections to the brokers.
func (k *Keyholder) Close() {
	for _, s := range k.sites {
		s.close()
	}
	k.state.Close()
}

func (k *Keyholder) stream(name string) (*catalog.Stream, error) {
	if stream := k.state.Journal.State().Streams[name]; stream != nil {
		return stream, nil
	}
	return nil, fmt.Errorf("there is no stream %q", name)
}

// Check checks one page of a stream's stored records.
func (k *Keyholder) Check(ctx context.Context, name string, at proof.Cursor) (proof.Page, error) {
	stream, err := k.stream(name)
	if err != nil {
		return proof.Page{}, err
	}
	return k.reader.Check(ctx, stream, at)
}

// Receipt returns the DSSE envelope that proves who sent a record.
func (k *Keyholder) Receipt(ctx context.Context, name string, partition int32, offset int64) ([]byte, error) {
	stream, err := k.stream(name)
	if err != nil {
		return nil, err
	}
	return k.reader.Receipt(ctx, stream, partition, offset)
}

// Announce tells the audit log that a command is about to read a topic around policy.
func (k *Keyholder) Announce(ctx context.Context, command, topic string) error {
	return k.state.Audit(ctx, k.config, command, record.Event{
		Kind: record.WasRead, Right: record.Read, Object: record.Stream.Named(topic), Reason: "by the holder of the keys, with no gateway",
	})
}

// Opened counts what became of a topic's records.
type Opened struct{ Records, Destroyed, Invalid int64 }

// Open passes a topic's committed records to deliver, in the clear. It tells invalid of
// each that was altered or planted, and goes on; after a fault it stops.
func (k *Keyholder) Open(ctx context.Context, s client.Selection, deliver func([]*kgo.Record) error, invalid func(error)) (count Opened, err error) {
	if stream, _ := k.stream(s.Topic); stream != nil && stream.View != nil {
		return count, fmt.Errorf("%q is a view, which stores no records\nhint: name the stream that it is on", s.Topic)
	}
	upstream, err := k.config.Upstream.Endpoint()
	if err != nil {
		return count, err
	}
	var from int64
	if s.Offset != nil {
		from = *s.Offset
	}
	o := opening{invalid: invalid}
	if o.opener, err = k.reader.Opener(ctx, s.Topic, from); err != nil {
		return count, err
	}
	err = client.ConsumeAt(ctx, upstream, s, func(consumed []*kgo.Record) error {
		o.opener.Fetched()
		o.opened = nil
		for _, r := range consumed {
			if err := o.open(ctx, r); err != nil {
				_ = deliver(o.opened) // the fault is the error to tell of
				return err
			}
		}
		return deliver(o.opened)
	})
	return o.count, err
}

type opening struct {
	opener  *pipeline.TopicOpener
	invalid func(error)
	opened  []*kgo.Record
	count   Opened
}

func (o *opening) open(ctx context.Context, consumed *kgo.Record) error {
	first := client.RecordOf(consumed)
	stored, err := o.opener.Expand(ctx, consumed.Partition, &first)
	if err != nil {
		return o.failed(consumed.Partition, consumed.Offset, err)
	}
	for i := range stored {
		switch opened, err := o.opener.Open(ctx, &stored[i]); {
		case err != nil:
			if err := o.failed(consumed.Partition, stored[i].Offset, err); err != nil {
				return err
			}
		case opened == nil:
			o.count.Destroyed++
		default:
			r := *consumed
			r.Offset = opened.Offset
			client.Replace(&r, opened)
			o.opened = append(o.opened, &r)
			o.count.Records++
		}
	}
	return nil
}

// failed returns nil if it is only the record that is bad.
func (o *opening) failed(partition int32, offset int64, cause error) error {
	err := fmt.Errorf("partition %d, offset %d: %w", partition, offset, cause)
	if pipeline.CauseOf(cause) != pipeline.Invalid {
		return err
	}
	o.count.Invalid++
	o.invalid(err)
	return nil
}
