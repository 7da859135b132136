package sidecar

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

const maxBatch = 32 << 20 // decompressed

type service struct {
	signer *run.Signer // nil if it only opens
	sealer *endtoend.Sealer
	opener *endtoend.Opener
	log    *zap.Logger
}

// Versions passes on whatever can be parsed, since the gateway decides what is allowed.
func (s service) Versions(key kmsg.Key) (oldest, newest int16, ok bool) {
	switch { // later versions leave out the topic's name, which the signature covers
	case key == kmsg.Produce:
		return 3, 12, true
	case key == kmsg.Fetch && s.opener != nil:
		return 4, 12, true
	case key == kmsg.ShareFetch && s.opener != nil:
		return 0, 0, false
	}
	if req := kmsg.RequestForKey(int16(key)); req != nil {
		return 0, req.MaxVersion(), true
	}
	return 0, 0, false
}

func (s service) Open(c *relay.Conn) relay.Handler {
	return &handler{service: s, conn: c}
}

type handler struct {
	service
	conn    *relay.Conn
	decoder wire.Decoder
}

func (*handler) Close() {}

func (h *handler) Handle(ctx context.Context, r *relay.Request) (kmsg.Response, error) {
	resp, err := h.conn.Call(ctx, r, r.Body)
	if fetched, ok := resp.(*kmsg.FetchResponse); ok && err == nil {
		h.open(fetched)
	}
	return resp, err
}

type partition struct {
	topic string
	index int32
}

func (h *handler) Produce(ctx context.Context, r *relay.Request) (*relay.Flight, error) {
	req := r.Body.(*kmsg.ProduceRequest)
	// A client that leaves may retry at once, and its records must be known as retries by then.
	// One that wants no answers leaves as soon as it has written, and all of that must go on.
	h.conn.Abandon = req.Acks != 0
	forward := *req
	forward.Topics = nil
	attempts := map[partition]*run.Attempt{}
	var refused []kmsg.ProduceResponseTopic
	var refusal error
	for _, t := range req.Topics {
		signed := kmsg.ProduceRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			attempt, err := h.sign(ctx, r, t.Topic, &p)
			if err != nil {
				refusal = fmt.Errorf("cannot sign for %q: %w", t.Topic, err)
				refused = append(refused, refuse(t.Topic, p.Partition, refusal))
				continue
			}
			attempts[partition{t.Topic, p.Partition}] = attempt
			signed.Partitions = append(signed.Partitions, p)
		}
		if len(signed.Partitions) > 0 {
			forward.Topics = append(forward.Topics, signed)
		}
	}
	undelivered := func() { // the client will send again even what was stored
		for _, attempt := range attempts {
			attempt.Failed()
		}
	}
	return &relay.Flight{Forward: &forward, Sent: func() {}, Undelivered: undelivered, Land: func(resp *kmsg.ProduceResponse) (kmsg.Response, error) {
		if forward.Acks == 0 {
			return nil, refusal // never retried, and told of a refusal only by closing
		}
		noteFailures(attempts, resp)
		if resp == nil {
			return nil, nil
		}
		resp.Topics = append(resp.Topics, refused...)
		return resp, nil
	}}, nil
}

// sign replaces p's batch with a signed one, compressed as it was.
func (h *handler) sign(ctx context.Context, r *relay.Request, topic string, p *kmsg.ProduceRequestTopicPartition) (*run.Attempt, error) {
	if h.signer == nil {
		return nil, errNoKey
	}
	batch, records, err := h.decoder.DecodeProduced(p.Records, maxBatch)
	if err != nil {
		return nil, err
	}
	attempt, err := h.signer.SignSealed(topic, run.Place{Partition: p.Partition, Producer: batch.Producer}, records, h.sealer.For(ctx, topic))
	if err != nil {
		return nil, err
	}
	w := wire.NewBatchWriter(wire.Borrow(len(p.Records)+1024), batch.Header)
	for i := range records {
		w.Add(&records[i])
	}
	p.Records = w.Finish()
	r.Keep(p.Records)
	return attempt, nil
}

// noteFailures takes the attempts that failed out of the map.
func noteFailures(attempts map[partition]*run.Attempt, resp *kmsg.ProduceResponse) {
	final := map[partition]bool{}
	if resp != nil {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				// Any other error may be followed by a retry, split or whole.
				final[partition{t.Topic, p.Partition}] = p.ErrorCode == 0 || p.ErrorCode == kerr.InvalidRecord.Code
			}
		}
	}
	for p, attempt := range attempts {
		if !final[p] {
			attempt.Failed()
			delete(attempts, p)
		}
	}
}

func refuse(topic string, index int32, cause error) kmsg.ProduceResponseTopic {
	p := kmsg.NewProduceResponseTopicPartition()
	p.Partition, p.BaseOffset, p.ErrorCode, p.ErrorMessage = index, -1, kerr.InvalidRecord.Code, kmsg.StringPtr(cause.Error())
	switch {
	case errors.Is(cause, wire.ErrChecksum):
		p.ErrorCode = kerr.CorruptMessage.Code
	case errors.Is(cause, run.ErrKeyUnavailable):
		p.ErrorCode = kerr.NotEnoughReplicas.Code // every client retries it, and knows that nothing was stored
	case errors.Is(cause, wire.ErrTooLarge):
		p.ErrorCode = kerr.MessageTooLarge.Code
	}
	return kmsg.ProduceResponseTopic{Topic: topic, Partitions: []kmsg.ProduceResponseTopicPartition{p}}
}
