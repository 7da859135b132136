package api

import (
	"context"
	"net/http"
	"time"
)

// AskTail asks for a stream's latest records.
type AskTail struct {
	// As is "role:NAME" or "user:NAME", for a preview of what that one would see.
	As string `json:"as,omitempty"`
	// From is the Next of an earlier answer, to get only what has come since.
	From []int64 `json:"from,omitempty"`
	// Limit is at most 1,000. It is 50 by default.
	Limit int `json:"limit,omitempty"`
}

// A Tail is some committed records, oldest first.
type Tail struct {
	Records []Record `json:"records"`
	Next    []int64  `json:"next"`
	// Denied is why the one who is previewed would get nothing.
	Denied   string   `json:"denied,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A Record is for people to look at. Its parts are JSON where the stream's format can be decoded,
// or else text, or else "base64:" and that encoding. Long ones are cut short, and end in "…".
type Record struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	// Key and Value are absent if they are null.
	Key     *string  `json:"key,omitempty"`
	Value   *string  `json:"value,omitempty"`
	Headers []Header `json:"headers,omitempty"`
}

// A Header is one of a record's.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Traffic counts each stream's offsets, over all its partitions. A transaction's marker takes one too.
type Traffic struct {
	At time.Time `json:"at"`
	// Written only grows, so two answers give a rate. Retained is what the brokers still have.
	Written  map[string]int64 `json:"written"`
	Retained map[string]int64 `json:"retained"`
}

// Tail returns the latest records that the caller, or the one whom it previews, may see.
func (c *Client) Tail(ctx context.Context, stream string, req AskTail) (Tail, error) {
	return call[Tail](ctx, c, http.MethodPost, "streams/"+escape(stream)+"/tail", req)
}

// Traffic covers the streams that the caller may discover, but no views.
func (c *Client) Traffic(ctx context.Context) (Traffic, error) {
	return call[Traffic](ctx, c, http.MethodGet, "traffic", nil)
}
