package gateway

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

func (x *exchange) needTransaction(id string) *refusal {
	return x.need(record.Use, record.Transaction.Named(id))
}

func (x *exchange) needTransactionAndGroup(id, group string) *refusal {
	if no := x.needTransaction(id); no != nil {
		return no
	}
	return x.need(record.Use, record.Group.Named(group))
}

func initProducerID(x *exchange, req *kmsg.InitProducerIDRequest) (*kmsg.InitProducerIDResponse, error) {
	var no *refusal
	if req.TransactionalID != nil {
		no = x.needTransaction(*req.TransactionalID)
	} else if !x.mayWriteAnywhere() {
		no = x.need(record.Insert, record.TheCluster)
	}
	if no != nil {
		return refuse[*kmsg.InitProducerIDResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err == nil && resp.ErrorCode == 0 {
		x.producers.put(resp.ProducerID, x.producerHolder(req.TransactionalID))
	}
	return resp, err
}

// producerHolder is whose a producer id is: its transactional id's, which several users
// may share, or else its user's.
func (x *exchange) producerHolder(transaction *string) string {
	if transaction != nil {
		return record.Transaction.Named(*transaction).String()
	}
	return record.User.Named(x.caller.Principal.Name).String()
}

// mayWriteAnywhere is what Kafka asks of an idempotent producer. Policy answers for
// grants; the search finds what ownership, observing or staff's own rules allow.
func (x *exchange) mayWriteAnywhere() bool {
	if x.may(record.Insert, record.TheCluster) {
		return true
	}
	for name := range x.state.Streams {
		if x.mayWrite(name) {
			return true
		}
	}
	return false
}

// addPartitionsToTxn adds all of them or none, as a broker does.
func addPartitionsToTxn(x *exchange, req *kmsg.AddPartitionsToTxnRequest) (*kmsg.AddPartitionsToTxnResponse, error) {
	whole := x.needTransaction(req.TransactionalID)
	denied := sift[kmsg.AddPartitionsToTxnResponseTopic](&req.Topics, func(t *kmsg.AddPartitionsToTxnRequestTopic) *refusal {
		if whole != nil {
			return whole
		}
		return x.needWrite(named(t.Topic))
	})
	if whole == nil && len(denied) == 0 {
		return req.RequestWith(x.ctx, x)
	}
	resp := req.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
	resp.Topics = denied
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, answer[kmsg.AddPartitionsToTxnResponseTopic](t, &refusal{code: kerr.OperationNotAttempted}))
	}
	return resp, nil
}

func addOffsetsToTxn(x *exchange, req *kmsg.AddOffsetsToTxnRequest) (kmsg.Response, error) {
	return forwardUnless(x.needTransactionAndGroup(req.TransactionalID, req.Group), x, req)
}

func txnOffsetCommit(x *exchange, req *kmsg.TxnOffsetCommitRequest) (*kmsg.TxnOffsetCommitResponse, error) {
	whole := x.needTransactionAndGroup(req.TransactionalID, req.Group)
	if whole != nil && len(req.Topics) == 0 {
		return refuse[*kmsg.TxnOffsetCommitResponse](req, whole), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.TxnOffsetCommitResponse) *[]kmsg.TxnOffsetCommitResponseTopic { return &r.Topics },
		func(t *kmsg.TxnOffsetCommitRequestTopic) *refusal {
			return x.needReadUnless(whole, topicRef{t.Topic, t.TopicID})
		})
}

func endTxn(x *exchange, req *kmsg.EndTxnRequest) (kmsg.Response, error) {
	return forwardUnless(x.needTransaction(req.TransactionalID), x, req)
}

func describeTransactions(x *exchange, req *kmsg.DescribeTransactionsRequest) (*kmsg.DescribeTransactionsResponse, error) {
	resp, err := forwardSome(x, req, &req.TransactionalIDs,
		func(r *kmsg.DescribeTransactionsResponse) *[]kmsg.DescribeTransactionsResponseTransactionState {
			return &r.TransactionStates
		},
		func(id *string) *refusal { return x.need(record.Discover, record.Transaction.Named(*id)) })
	if err != nil {
		return nil, err
	}
	for i := range resp.TransactionStates {
		s := &resp.TransactionStates[i]
		s.Topics = keep(s.Topics, func(t *kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return x.sees(named(t.Topic)) })
	}
	return resp, nil
}

func listTransactions(x *exchange, req *kmsg.ListTransactionsRequest) (*kmsg.ListTransactionsResponse, error) {
	resp, err := req.RequestWith(x.ctx, x)
	if err == nil {
		resp.TransactionStates = keep(resp.TransactionStates, func(s *kmsg.ListTransactionsResponseTransactionState) bool {
			return x.may(record.Discover, record.Transaction.Named(s.TransactionalID))
		})
	}
	return resp, err
}
