package pipeline

import (
	"context"
	"crypto/ed25519"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
)

// Receipt returns the receipt for one signed record, to a caller who may read all of it.
func (p *Pipeline) Receipt(ctx context.Context, c Caller, stream *catalog.Stream, partition int32, offset int64) ([]byte, error) {
	if err := p.readsWhole(c, stream); err != nil {
		return nil, err
	}
	receipt, err := p.receipt(ctx, stream, partition, offset, func(label record.Label) error { return p.readsAt(c, stream, label) })
	if err == nil {
		p.report(record.Event{
			Kind: record.WasRead, Right: record.Read, Reason: "as a receipt", Count: 1, Range: record.Range{Partition: partition, From: offset, To: offset + 1},
		}, c, stream)
	}
	return receipt, err
}

func (p *Pipeline) receipt(ctx context.Context, stream *catalog.Stream, partition int32, offset int64, cleared func(record.Label) error) ([]byte, error) {
	start, end, _, err := p.span(ctx, stream, partition)
	if err != nil {
		return nil, err
	}
	if offset < start || offset >= end {
		return nil, refuse(Invalid, "partition %d of %q has no offset %d\nhint: it now begins at %d and ends before %d", partition, stream.Name, offset, start, end)
	}
	c, err := p.newChecker(ctx, stream, partition, cleared)
	if err != nil {
		return nil, err
	}
	defer p.returnBench(c.bench)
	c.from, c.to = offset, offset+1

	var receipt *proof.Receipt
	c.proved = func(r *record.Record, e *evidence, admitted uint32, proofAlone func() []byte) {
		if r.Offset != offset || e.scheme == "" {
			return
		}
		receipt = &proof.Receipt{
			Topic: stream.Name, Scheme: e.scheme, Session: e.header, Proof: proofAlone(),
			Stored: proof.Stored{Stream: stream.ID, Partition: partition, Offset: offset, Admitted: time.Unix(int64(admitted), 0).UTC()},
		}
		_ = receipt.SetRecord(r) // it was read for its signature
	}
	// A run lies within one batch, and a fetch begins with the whole batch that holds its offset.
	if _, err := c.read(ctx, offset, offset+1); err != nil {
		return nil, err
	}
	if c.abandonRun(); receipt == nil {
		return nil, refuse(Invalid, "there is no receipt for offset %d of partition %d of %q: %s", offset, partition, stream.Name, whyNoReceipt(&c.page))
	}
	return receipt.Sign(ed25519.NewKeyFromSeed(p.cfg.Keys.Secret("receipts")))
}

func whyNoReceipt(page *proof.Page) string {
	switch {
	case page.Bad > 0:
		return page.Findings.Findings[0].Message
	case page.Destroyed > 0:
		return errDestroyed.Message
	case page.Unproven > 0:
		return "its signature cannot be checked here: its source's key, its session header or its neighbours are gone, or are at another site"
	case page.Records > 0:
		return "its source did not sign it\n" + `hint: "weir stream alter NAME --signatures required" admits only signed records`
	}
	return "no record is there: it marks a transaction's end, or compaction has removed it"
}
