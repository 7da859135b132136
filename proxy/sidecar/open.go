package sidecar

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// open replaces the records of streams that are sealed end to end. A partition halts
// at one that does not verify, as it does at the gateway.
func (h *handler) open(resp *kmsg.FetchResponse) {
	for _, t := range resp.Topics {
		for i := 0; i < len(t.Partitions) && h.opener.Seals(t.Topic); i++ {
			p := &t.Partitions[i]
			var err error
			if p.RecordBatches, err = h.openBatches(t.Topic, p.Partition, p.RecordBatches); err != nil && len(p.RecordBatches) == 0 {
				p.ErrorCode = kerr.InvalidRecord.Code
				h.log.Warn("cannot open a record", zap.String("topic", t.Topic), zap.Int32("partition", p.Partition), zap.Error(err))
			}
		}
	}
}

// openBatches returns all that came before an error.
func (h *handler) openBatches(topic string, partition int32, batches []byte) ([]byte, error) {
	out := make([]byte, 0, len(batches))
	for len(batches) > 0 {
		batch, rest, err := wire.CutBatch(batches)
		if errors.Is(err, wire.ErrPartial) {
			break
		}
		var records []record.Record
		if err == nil {
			records, err = h.decoder.Decode(&batch, maxBatch)
		}
		if err == nil && batch.Control() {
			out, err = appendMarker(out, &batch, records)
		} else if err == nil {
			out, err = h.openBatch(out, topic, partition, &batch, records)
		}
		if err != nil {
			return out, err
		}
		batches = rest
	}
	return out, nil
}

// appendMarker rebuilds a control record, since some clients hand one to their application.
func appendMarker(out []byte, batch *wire.Batch, records []record.Record) ([]byte, error) {
	if len(records) == 0 {
		return out, nil
	}
	marker, err := wire.ParseMarker(&records[0])
	if err != nil {
		return out, err
	}
	return wire.AppendMarker(out, batch.Header, marker), nil
}

func (h *handler) openBatch(out []byte, topic string, partition int32, batch *wire.Batch, records []record.Record) (_ []byte, err error) {
	w := wire.NewBatchWriter(out, batch.Header)
	for i := range records {
		if _, err = h.opener.Open(topic, partition, &records[i]); err != nil {
			// The batch must end before the cause, or the client would step over it.
			w.Header.LastOffsetDelta = int32(records[i].Offset - batch.BaseOffset - 1)
			err = fmt.Errorf("offset %d: %w", records[i].Offset, err)
			break
		}
		w.Add(&records[i])
	}
	if w.Header.Count == 0 {
		return w.Discard(), err
	}
	return w.Finish(), err
}
