package api

import (
	"context"
	"net/http"

	"github.com/weirproxy/weir/internal/pipeline/proof"
)

// A Place is where a record is stored.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// A Receipt carries its envelope as bytes, which no JSON tool on the way will reformat.
type Receipt struct {
	Envelope []byte `json:"envelope"`
}

// Check checks one page of a stream's stored records.
func (c *Client) Check(ctx context.Context, stream string, at proof.Cursor) (proof.Page, error) {
	return call[proof.Page](ctx, c, http.MethodPost, "streams/"+escape(stream)+"/check", at)
}

// Receipt returns the DSSE envelope that proves who sent a record.
func (c *Client) Receipt(ctx context.Context, stream string, partition int32, offset int64) ([]byte, error) {
	receipt, err := call[Receipt](ctx, c, http.MethodPost, "streams/"+escape(stream)+"/receipt", Place{partition, offset})
	return receipt.Envelope, err
}
