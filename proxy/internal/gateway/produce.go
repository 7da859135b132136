package gateway

// A produce request passes three steps. The first two run on the connection's reader,
// and the third beside it, so the next request is sealed while this one is at the broker.
//
//  1. admit: the pipeline decides about each partition's batch, and seals it.
//  2. forward: the admitted batches go to the broker in one request.
//  3. land: the broker's answers settle them, and are merged with Weir's own.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

const (
	// maxSealedRequest bounds all of a request's batches, decompressed or sealed, and keeps
	// it under the brokers' default socket.request.max.bytes.
	maxSealedRequest = 96 << 20
	// freeCompression is the ratio up to which a quota counts only the bytes that were sent.
	freeCompression = 10
	// zstdSince is the first version of Produce that may carry zstd (KIP-110).
	zstdSince = 7
)

var refusedWriteAs = map[pipeline.Cause]*kerr.Error{
	pipeline.Denied:   kerr.TopicAuthorizationFailed,
	pipeline.Corrupt:  kerr.CorruptMessage,
	pipeline.TooLarge: kerr.MessageTooLarge,
	pipeline.Invalid:  kerr.InvalidRecord,
	pipeline.Fault:    kerr.NotEnoughReplicas, // every client retries it, and knows that nothing was stored
}

// notStored are the errors that a broker gives before it appends. After any other,
// the batch may be in the log.
var notStored = map[int16]bool{
	kerr.CorruptMessage.Code: true, kerr.MessageTooLarge.Code: true, kerr.RecordListTooLarge.Code: true,
	kerr.NotEnoughReplicas.Code: true, kerr.InvalidRequiredAcks.Code: true, kerr.TopicAuthorizationFailed.Code: true,
	kerr.InvalidTimestamp.Code: true, kerr.OutOfOrderSequenceNumber.Code: true, kerr.InvalidProducerEpoch.Code: true,
	kerr.InvalidTxnState.Code: true, kerr.ConcurrentTransactions.Code: true, kerr.UnknownProducerID.Code: true,
	kerr.InvalidRecord.Code: true,
}

type partitionRef struct {
	topicRef
	index int32
}

// A write is one produce request on its way.
type write struct {
	*exchange
	forward  kmsg.ProduceRequest
	resp     *kmsg.ProduceResponse // every partition of the request, in its order
	slots    map[partitionRef]*slot
	silent   bool // acks=0
	raised   bool // the client named its topics, and the broker is given their ids
	spent    int  // of maxSealedRequest
	fault    error
	throttle time.Duration
}

type slot struct {
	answer    *kmsg.ProduceResponseTopicPartition
	admission *pipeline.Admission // until it is settled
	stream    *catalog.Stream
}

// Produce implements relay.Handler.
func (s *session) Produce(ctx context.Context, r *relay.Request) (flight *relay.Flight, err error) {
	x, err := s.begin(ctx, r)
	if err != nil {
		return nil, err
	}
	req := r.Body.(*kmsg.ProduceRequest)
	w := &write{exchange: x, forward: *req, resp: req.ResponseKind().(*kmsg.ProduceResponse), silent: req.Acks == 0}
	if err := w.lay(req); err != nil {
		return nil, err
	}
	x.state = s.pin()
	defer func() {
		if flight == nil { // a panic must not leave the catalog pinned
			w.settle(nil)
		}
	}()
	sent := w.admit(req)
	// Admitting may wait. Without a lease, nobody knows to wait for this write before fixing a boundary.
	if !s.cfg.Serving() {
		w.withdraw()
		return nil, errNoLease
	}
	w.throttle = x.throttle(max(sent, w.spent/freeCompression), 0)

	x.reportRest()
	flight = &relay.Flight{Sent: w.sent, Land: w.land, Last: w.fault}
	if w.silent {
		w.forward.Acks = 1 // the client wants no answer, but replay windows and sealing do
	}
	if len(w.forward.Topics) > 0 {
		// A transaction's version also says who adds its partitions, and must stay.
		identified := !slices.ContainsFunc(w.forward.Topics, func(t kmsg.ProduceRequestTopic) bool { return t.TopicID == record.ID{} })
		w.raised = identified && req.TransactionID == nil && x.raise(&w.forward, firstProduceByID)
		flight.Forward = &w.forward
	}
	return flight, nil
}

// lay makes a place in the response for each partition.
func (w *write) lay(req *kmsg.ProduceRequest) error {
	w.forward.Topics, w.slots = nil, map[partitionRef]*slot{}
	w.resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		answers := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		w.resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
		for j, p := range t.Partitions {
			ref := partitionRef{topicRef{t.Topic, t.TopicID}, p.Partition}
			if w.slots[ref] != nil {
				return errors.New("it names a partition twice")
			}
			answers[j].Default()
			answers[j].Partition, answers[j].BaseOffset = p.Partition, -1
			w.slots[ref] = &slot{answer: &answers[j]}
		}
	}
	return nil
}

// admit returns how many bytes the client sent.
func (w *write) admit(req *kmsg.ProduceRequest) (size int) {
	var whole *refusal
	if req.TransactionID != nil { // newer transactions add their partitions here, and nowhere else
		whole = w.need(record.Use, record.Transaction.Named(*req.TransactionID))
	}
	for _, t := range req.Topics {
		topic, no := topicRef{t.Topic, t.TopicID}, whole
		var stream *catalog.Stream
		if no == nil {
			stream, no = w.find(record.Insert, topic)
		}
		forward := kmsg.ProduceRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			size += len(p.Records)
			s := w.slots[partitionRef{topic, p.Partition}]
			if no != nil {
				s.refuse(no)
			} else if p.Records = w.admitBatch(s, stream, &p); p.Records != nil {
				forward.Partitions = append(forward.Partitions, p)
			}
		}
		if len(forward.Partitions) > 0 {
			forward.TopicID = stream.TopicID
			w.forward.Topics = append(w.forward.Topics, forward)
		}
	}
	return size
}

// admitBatch returns what to forward, or nil once the slot has its answer.
func (w *write) admitBatch(s *slot, stream *catalog.Stream, p *kmsg.ProduceRequestTopicPartition) []byte {
	if no := w.checkHeader(stream, p.Records); no != nil {
		s.refuse(no)
		return nil
	}
	a, err := w.cfg.Pipeline.Admit(w.ctx, pipeline.Write{
		Caller: w.caller, Stream: stream, Partition: p.Partition, Batch: p.Records, Limit: maxSealedRequest - w.spent, Spent: &w.spent,
		BeforeZstd: w.forward.Version < zstdSince,
	})
	if err != nil {
		s.refuse(&refusal{refusedWriteAs[pipeline.CauseOf(err)], err.Error()})
		if pipeline.CauseOf(err) == pipeline.Fault {
			w.fault = err // the batches behind this one must not overtake its retry
		}
		return nil
	}
	if a.Batch == nil {
		s.answer.BaseOffset = a.Settle(pipeline.Stored, -1)
		return nil
	}
	s.admission, s.stream = a, stream
	w.request.Count(len(a.Batch))
	return a.Batch
}

// checkHeader leaves a damaged batch to the pipeline.
func (w *write) checkHeader(stream *catalog.Stream, records []byte) *refusal {
	batch, _, err := wire.CutBatch(records)
	switch {
	case errors.Is(err, wire.ErrPartial): // CORRUPT_MESSAGE would have the client send it again
		return &refusal{kerr.InvalidRecord, "the request holds no whole batch for the partition"}
	case err != nil:
	case batch.Codec() == wire.Zstd && w.forward.Version < zstdSince: // sealed, the broker would not see it
		return &refusal{code: kerr.UnsupportedCompressionType}
	case batch.Producer.Idempotent():
		return w.checkProducer(stream, &batch.Header)
	}
	return nil
}

// checkProducer keeps one user from writing under another's producer id, which is easy to
// guess and would fence its owner. Not every broker checks even a transactional one.
func (w *write) checkProducer(stream *catalog.Stream, batch *wire.Header) *refusal {
	var transaction *string
	if batch.Transactional() {
		transaction = w.forward.TransactionID
	}
	if holder, known := w.producers.get(batch.Producer.ID); !known || holder == w.producerHolder(transaction) {
		return nil
	}
	no := &refusal{kerr.TopicAuthorizationFailed, "the producer id was given to another user or transactional id"}
	w.cfg.Events(record.Event{Kind: record.Refused, Peer: w.caller.Peer, Object: record.Stream.Named(stream.Name), Reason: no.reason}.By(w.caller.Principal))
	return no
}

func (s *slot) refuse(no *refusal) {
	s.answer.ErrorCode = no.code.Code
	if no.reason != "" {
		s.answer.ErrorMessage = &no.reason
	}
}

func (w *write) sent() {
	for _, s := range w.slots {
		if s.admission != nil {
			s.admission.Sent()
		}
	}
}

// withdraw gives up what was admitted and will not be forwarded.
func (w *write) withdraw() {
	for _, s := range w.slots {
		if s.admission != nil {
			s.admission.Settle(pipeline.NotStored, -1)
			s.admission = nil
		}
	}
}

func (w *write) land(stored *kmsg.ProduceResponse) (kmsg.Response, error) {
	if !w.settle(stored) {
		return nil, errors.New("the broker did not answer for every partition")
	}
	if !w.silent {
		tellThrottle(w.resp, w.throttle)
		return w.resp, nil
	}
	for ref, s := range w.slots {
		if err := kerr.ErrorForCode(s.answer.ErrorCode); err != nil {
			return nil, fmt.Errorf("a write with acks=0 to partition %d failed, and closing is the only way to say so: %w", ref.index, err)
		}
	}
	return nil, nil
}

// settle reports whether the broker answered for all that was forwarded.
func (w *write) settle(stored *kmsg.ProduceResponse) (complete bool) {
	defer w.unpin(w.state)
	if stored != nil {
		w.resp.ThrottleMillis, w.resp.Brokers = stored.ThrottleMillis, stored.Brokers
		for _, t := range stored.Topics {
			topic := topicRef{t.Topic, t.TopicID}
			if stream := w.state.StreamByTopicID(t.TopicID); w.raised && stream != nil {
				topic = named(stream.Name)
			}
			for _, p := range t.Partitions {
				if w.raised {
					p.ErrorCode = inTermsOfNames(p.ErrorCode)
				}
				if s := w.slots[partitionRef{topic, p.Partition}]; s != nil && s.admission != nil {
					s.settle(p)
				}
			}
		}
	}
	complete = true
	for _, s := range w.slots {
		if s.admission != nil {
			s.admission.Settle(pipeline.Lost, -1)
			complete = false
		}
	}
	return complete
}

func (s *slot) settle(answer kmsg.ProduceResponseTopicPartition) {
	outcome := pipeline.Lost
	switch {
	case answer.ErrorCode == 0, answer.ErrorCode == kerr.DuplicateSequenceNumber.Code:
		outcome = pipeline.Stored
	case notStored[answer.ErrorCode]:
		outcome = pipeline.NotStored
	}
	answer.BaseOffset = s.admission.Settle(outcome, answer.BaseOffset)
	switch {
	case s.stream.Seal == catalog.SealBatch && answer.ErrorCode == kerr.InvalidRecord.Code:
		answer.ErrorRecords, answer.ErrorMessage = nil, kmsg.StringPtr("the broker refuses the sealed batch\n"+
			`hint: a stream that is sealed by batch cannot be compacted; "weir doctor" tells whether its topic is`)
	case s.stream.Protected() && answer.ErrorCode == kerr.MessageTooLarge.Code:
		answer.ErrorMessage = kmsg.StringPtr("once sealed, the batch is larger than the topic's max.message.bytes\n" +
			"hint: records that are sealed one by one are not compressed, and grow by about 60 bytes each; raise the setting, or send smaller ones")
	}
	*s.answer, s.admission = answer, nil
}
