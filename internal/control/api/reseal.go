package api

import (
	"context"
	"net/http"
)

// Resealed says how far a stream's plaintext has been replaced.
type Resealed struct {
	Resealed int64 `json:"resealed"`
	// Left counts the records that stay plaintext, and Why says what is wrong with the first.
	Left int64  `json:"left"`
	Why  string `json:"why,omitempty"`
	Done bool   `json:"done"`
}

// Reseal appends a sealed copy of each plaintext record that compaction would keep. It
// asks again until that is done, and tells progress of each answer but the last.
func (c *Client) Reseal(ctx context.Context, stream string, progress func(Resealed)) (Resealed, error) {
	for {
		r, err := call[Resealed](ctx, c, http.MethodPost, "streams/"+escape(stream)+"/reseal", struct{}{})
		if err != nil || r.Done {
			return r, err
		}
		progress(r)
	}
}
