// Package source signs what a kafka-go Writer publishes, so that a Weir gateway
// accepts it on streams that require signatures.
//
//	key, err := source.LoadKey("exchange.key", "")
//	...
//	w := &kafka.Writer{
//		Addr:         kafka.TCP("weir.example:9192"),
//		Topic:        "quotes",
//		RequiredAcks: kafka.RequireAll,
//		Transport:    source.NewTransport("exchange", key, &kafka.Transport{TLS: tlsConfig, SASL: scram}),
//	}
//
// Each batch costs one signature. When the Writer retries a batch, the gateway
// recognizes it and stores it once, which kafka-go alone cannot promise.
//
// A [Subscriber] checks those signatures at the other end, and opens streams that
// [Transport.SealEndToEnd] has sealed.
package source

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

// A Key is a source's long-term private key.
type Key = run.Key

// LoadKey reads an RSA, ECDSA or Ed25519 private key from a PEM file. The passphrase
// is needed only if the key is encrypted.
func LoadKey(path, passphrase string) (*Key, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the source's key: %w", err)
	}
	return run.LoadKey(pem, passphrase)
}

// NewKey makes a key of a signer that keeps the private half to itself, as a KMS or
// a hardware module does. It is asked to sign once now, and then once an hour. Enrol
// the key with the scheme that its Public method gives.
func NewKey(signer crypto.Signer) (*Key, error) { return run.NewKey(signer) }

// Label returns the header that states the least label that a message may get.
func Label(label string) kafka.Header {
	return kafka.Header{Key: record.HeaderLabel, Value: []byte(label)}
}

// Op returns the header that makes a message an "insert", an "update" or a "delete".
// Without it, a message with a nil value is a delete, and any other an insert.
func Op(operation string) kafka.Header {
	return kafka.Header{Key: record.HeaderOp, Value: []byte(operation)}
}

// A Transport signs produce requests and passes on all others. Give each Writer its
// own: it knows a retry as the next batch for a partition after one that failed.
type Transport struct {
	next   kafka.RoundTripper
	name   string
	signer *run.Signer
	sealer *endtoend.Sealer

	mu     sync.Mutex
	failed map[partition]*batch
}

type partition struct {
	topic string
	index int32
}

// NewTransport returns a Transport that signs as the named source. Next connects to the
// gateway, and logs in as that source or as a relay that it has named.
func NewTransport(name string, key *Key, next kafka.RoundTripper) *Transport {
	return &Transport{next: next, name: name, signer: run.NewSigner(name, key, time.Now), failed: map[partition]*batch{}}
}

// RoundTrip implements kafka.RoundTripper.
func (t *Transport) RoundTrip(ctx context.Context, addr net.Addr, msg kafka.Request) (kafka.Response, error) {
	req, ok := msg.(*produce.Request)
	if !ok {
		return t.next.RoundTrip(ctx, addr, msg)
	}
	unsettled := map[partition]*batch{}
	defer t.remember(unsettled)
	for _, topic := range req.Topics {
		for i := range topic.Partitions {
			at, set := partition{topic.Topic, topic.Partitions[i].Partition}, &topic.Partitions[i].RecordSet
			b, err := t.sign(ctx, at, set)
			if err != nil {
				return nil, fmt.Errorf("cannot sign for %q: %w", topic.Topic, err)
			}
			unsettled[at] = b
		}
	}
	resp, err := t.next.RoundTrip(ctx, addr, req)
	if err == nil && req.Acks == 0 {
		clear(unsettled)
	}
	if answer, ok := resp.(*produce.Response); ok && answer != nil {
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 || kafka.Error(p.ErrorCode) == kafka.InvalidRecord {
					delete(unsettled, partition{topic.Topic, p.Partition})
				}
			}
		}
	}
	return resp, err
}

func (t *Transport) sign(ctx context.Context, at partition, set *protocol.RecordSet) (*batch, error) {
	b, err := readBatch(set.Records)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	previous := t.failed[at]
	delete(t.failed, at)
	t.mu.Unlock()

	// Any other batch means that the Writer has given up, and equal records are new from then on.
	b.stamp = time.Now().UnixMilli()
	if previous != nil && slices.EqualFunc(previous.records, b.records, sameRecord) {
		b.stamp = previous.stamp // the signer knows a record by its time too, which a Writer leaves out
		if previous.attempt != nil {
			previous.attempt.Failed()
		}
	}
	signed := slices.Clone(b.records)
	for i := range signed {
		if signed[i].Timestamp == 0 {
			signed[i].Timestamp = b.stamp
		}
	}
	place := run.Place{Partition: at.index, Producer: wire.NoProducer}
	if b.attempt, err = t.signer.SignSealed(at.topic, place, signed, t.sealer.For(ctx, at.topic)); err != nil {
		t.remember(map[partition]*batch{at: b}) // its retry needs the same stamp
		return nil, err
	}
	set.Records = readerOf(signed)
	return b, nil
}

func (t *Transport) remember(unsettled map[partition]*batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for at, b := range unsettled {
		t.failed[at] = b
	}
}

// A batch is a Writer's messages for one partition, as it gave them.
type batch struct {
	records []record.Record
	stamp   int64        // the time given to those that had none
	attempt *run.Attempt // nil if it could not be signed
}

func readBatch(messages protocol.RecordReader) (*batch, error) {
	b := &batch{}
	for messages != nil {
		m, err := messages.ReadRecord()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		var r record.Record
		if !m.Time.IsZero() {
			r.Timestamp = m.Time.UnixMilli()
		}
		if r.Key, err = protocol.ReadAll(m.Key); err != nil {
			return nil, err
		}
		if r.Value, err = protocol.ReadAll(m.Value); err != nil {
			return nil, err
		}
		for _, h := range m.Headers {
			r.Headers.Add(h.Key, h.Value)
		}
		b.records = append(b.records, r)
	}
	return b, nil
}

func sameRecord(a, b record.Record) bool {
	same := func(a, b []byte) bool { return string(a) == string(b) && (a == nil) == (b == nil) }
	return a.Timestamp == b.Timestamp && same(a.Key, b.Key) && same(a.Value, b.Value) && same(a.Headers.Encoded, b.Headers.Encoded)
}

func readerOf(records []record.Record) protocol.RecordReader {
	messages := make([]protocol.Record, len(records))
	for i, r := range records {
		messages[i] = protocol.Record{Time: time.UnixMilli(r.Timestamp), Key: protocol.NewBytes(r.Key), Value: protocol.NewBytes(r.Value)}
		for name, value := range r.Headers.All() {
			messages[i].Headers = append(messages[i].Headers, protocol.Header{Key: string(name), Value: value})
		}
	}
	return protocol.NewRecordReader(messages...)
}
