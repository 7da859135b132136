package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/proxy/sidecar"
)

const (
	maxBatchBytes  = 976 << 10 // before compression; within a broker's default limit
	maxHeaderBytes = 4 << 10   // so that any row fits a batch, headers and all

	// A round is the records that are sent together, and settled before any more
	// are. So nothing is stored after a refusal, and the count is exact. Rounds also
	// keep batches well within a topic's limit, which applies once they are sealed.
	roundBytes   = 256 << 10
	roundRecords = 4000
	roundWait    = 50 * time.Millisecond // how long a round has to fill
)

// A Template is what the records of one run have in common.
type Template struct {
	Topic   string
	Op      record.Op // zero for none
	Headers []kgo.RecordHeader
}

// NewTemplate reads an operation's name, which may be empty, and headers written name=value.
func NewTemplate(topic, op string, headers []string) (Template, error) {
	t, size := Template{Topic: topic}, 0
	for _, header := range headers {
		name, value, ok := strings.Cut(header, "=")
		size += len(header) + 4
		switch {
		case !ok || name == "":
			return Template{}, errors.New("--header is written name=value")
		case record.Reserved([]byte(name)):
			return Template{}, fmt.Errorf("the header %q is reserved, as all that begin %q are\nhint: to set weir-op, pass --op", name, record.ReservedPrefix)
		case size > maxHeaderBytes:
			return Template{}, fmt.Errorf("the headers are larger than the limit of %d KiB", maxHeaderBytes>>10)
		}
		t.Headers = append(t.Headers, kgo.RecordHeader{Key: name, Value: append([]byte{}, value...)})
	}
	if op != "" {
		var err error
		if t.Op, err = record.ParseOp([]byte(op)); err != nil {
			return Template{}, fmt.Errorf("--op is insert, update or delete, not %q", op)
		}
		t.Headers = append(t.Headers, kgo.RecordHeader{Key: record.HeaderOp, Value: t.Op.Name()})
	}
	return t, nil
}

// Record makes the record for a row. Deleting a keyed row makes a tombstone.
func (t Template) Record(row rows.Row) *kgo.Record {
	r := &kgo.Record{Topic: t.Topic, Key: row.Key, Value: row.Value, Headers: t.Headers}
	if t.Op == record.OpDelete && row.Key != nil {
		r.Value = nil
	}
	return r
}

// A Tally says what became of the records that were sent.
type Tally struct {
	Stored int64 `json:"records"`
	Bytes  int64 `json:"bytes"`            // of their keys and values
	Unsure int64 `json:"unsure,omitempty"` // sent, but never answered
}

// A Producer writes rows to one stream.
type Producer struct {
	template  Template
	client    *kgo.Client
	signer    *sidecar.Sidecar // nil if records go unsigned
	reasons   reasons
	partition int32 // for records without a key
	patience  time.Duration
}

// NewProducer logs in and finds the stream, or promptly says why it cannot.
func NewProducer(ctx context.Context, profile *Profile, template Template) (*Producer, error) {
	p := &Producer{template: template, patience: outageTimeout}
	if err := p.open(ctx, profile); err != nil {
		p.Close()
		return nil, p.cannot(err)
	}
	return p, nil
}

func (p *Producer) cannot(err error) error {
	what := fmt.Sprintf("cannot write to %q", p.template.Topic)
	if strings.HasPrefix(err.Error(), what) { // the gateway's own words
		return err
	}
	return fmt.Errorf("%s: %w", what, err)
}

func (p *Producer) open(ctx context.Context, profile *Profile) error {
	endpoint, err := profile.Endpoint()
	if err != nil {
		return err
	}
	route, err := p.route(profile, endpoint)
	if err != nil {
		return err
	}
	g, layout, err := connect(ctx, endpoint, p.template.Topic)
	if err != nil {
		return err
	}
	g.Close()
	// One partition keeps a user's records in order, from run to run too, while users spread out.
	p.partition = int32(crc32.ChecksumIEEE([]byte(profile.User)) % uint32(len(layout.Partitions)))
	p.client, err = kgo.NewClient(append(route,
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchMaxBytes(maxBatchBytes),
		kgo.RecordPartitioner(partitioner{}),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(2*roundRecords),
		kgo.StopProducerOnDataLossDetected(),
		kgo.AlwaysRetryEOF(),            // the login has worked, so a hang-up is an outage and not a wrong setting
		kgo.MetadataMinAge(time.Second), // to find a restarted gateway soon
	)...)
	return err
}

// route says how records reach the gateway: through a signer if the profile has
// a source key, and otherwise directly.
func (p *Producer) route(profile *Profile, endpoint wire.Endpoint) ([]kgo.Opt, error) {
	key, err := profile.Signer()
	if err != nil {
		return nil, err
	}
	dial := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: startTimeout}, Config: endpoint.TLS}).DialContext
	sealer, err := profile.sealer()
	if err != nil {
		return nil, err
	}
	if key != nil || profile.EndToEnd.Seals(p.template.Topic) {
		if p.signer, err = sidecar.New(sidecar.Config{Gateway: endpoint, Source: profile.SourceName(), Key: key, Sealer: sealer}); err != nil {
			return nil, err
		}
		dial, endpoint.SASL = p.signer.Dial, nil // the sidecar logs in
	}
	endpoint.TLS = nil // dial does it, so that reasons hears plain text
	return append(kafka.ClientOptions(endpoint), kgo.Dialer(p.reasons.listen(dial))), nil
}

// Close ends the producer's connections.
func (p *Producer) Close() {
	if p.client != nil {
		p.client.Close()
	}
	if p.signer != nil {
		p.signer.Close()
	}
}

// Send stores every row of in, which it closes, and calls progress after each
// round. The rows before a bad one are stored. The tally holds after an error too.
func (p *Producer) Send(ctx context.Context, in *rows.Reader, progress func(Tally)) (Tally, error) {
	reading, stop := context.WithCancel(ctx)
	records := make(chan *kgo.Record, 64)
	var reader sync.WaitGroup
	var readErr error
	reader.Go(func() {
		defer close(records)
		readErr = p.read(reading, in, records)
	})
	defer func() { stop(); in.Close(); reader.Wait() }()

	settling, cancel := afterGrace(ctx)
	defer cancel()
	var tally Tally
	for first := range records {
		if err := p.settle(settling, gatherRound(first, records), &tally); err != nil {
			return tally, p.cannot(err)
		}
		progress(tally)
	}
	if readErr != nil && ctx.Err() != nil {
		return tally, ErrInterrupted
	}
	return tally, readErr
}

// An InputError is a row that could not be read.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func (p *Producer) read(ctx context.Context, in *rows.Reader, records chan<- *kgo.Record) error {
	for ctx.Err() == nil {
		row, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return InputError{err}
		}
		r := p.template.Record(row)
		r.Partition = p.partition
		select {
		case records <- r:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func size(r *kgo.Record) int { return len(r.Key) + len(r.Value) }

func gatherRound(first *kgo.Record, records <-chan *kgo.Record) []*kgo.Record {
	round, timeUp := []*kgo.Record{first}, time.After(roundWait)
	for bytes := size(first); bytes < roundBytes && len(round) < roundRecords; {
		select {
		case r, more := <-records:
			if !more {
				return round
			}
			round, bytes = append(round, r), bytes+size(r)
			for _, header := range r.Headers {
				bytes += len(header.Key) + len(header.Value)
			}
		case <-timeUp:
			return round
		}
	}
	return round
}

// settle sends one round and waits to learn what became of each record. kgo's
// own delivery timeout never fails a batch that is in flight, so this keeps time.
func (p *Producer) settle(ctx context.Context, round []*kgo.Record, tally *Tally) error {
	ctx, cancel := context.WithTimeoutCause(ctx, p.patience,
		fmt.Errorf("the gateway stored nothing more for %v\nhint: check that it is running, and its log", p.patience))
	defer cancel()
	p.reasons.forget()

	var answered sync.WaitGroup
	var refused error // kgo calls promises one at a time
	promise := func(r *kgo.Record, err error) {
		defer answered.Done()
		switch _, hasCode := errors.AsType[*kerr.Error](err); {
		case err == nil:
			tally.Stored++
			tally.Bytes += int64(size(r))
		case !hasCode:
			tally.Unsure++
		}
		refused = cmp.Or(refused, err)
	}
	answered.Add(len(round))
	for _, r := range round {
		p.client.Produce(context.WithoutCancel(ctx), r, promise)
	}
	if p.client.Flush(ctx) != nil {
		p.client.Close() // which fails every promise that is left
	}
	answered.Wait()
	if errors.Is(refused, kgo.ErrClientClosed) {
		refused = context.Cause(ctx)
	}
	if refused == nil || errors.Is(refused, ErrInterrupted) {
		return refused
	}
	reason := p.reasons.of(refused)
	if reason == "" && errors.Is(refused, kerr.ClusterAuthorizationFailed) { // a producer id needs the right to write somewhere
		reason = "you have no right to insert into it\n" +
			fmt.Sprintf(`hint: its owner can give that with "weir grant insert stream:%s --to user:NAME"`, p.template.Topic)
	}
	return explain(refused, reason)
}

// A partitioner places a keyed record as Kafka's Java client would, and leaves
// any other on the partition that it names.
type partitioner struct{ kgo.TopicPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return partitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

func (partitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (p partitioner) Partition(r *kgo.Record, partitions int) int {
	if r.Key == nil {
		return int(r.Partition)
	}
	return p.TopicPartitioner.Partition(r, partitions)
}
