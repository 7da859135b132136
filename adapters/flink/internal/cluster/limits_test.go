package cluster

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/plan/remote"
)

// A canned cluster answers with a JSON string of some bytes, after some time.
type canned struct {
	bytes int
	after time.Duration
}

func (c canned) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(c.after):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`"` + strings.Repeat("x", c.bytes-2) + `"`))}, nil
	}
}

func TestAnAnswerOver16MiBOr30SecondsCountsAsNone(t *testing.T) {
	for flink, want := range map[canned]error{
		{16 << 20, 29 * time.Second}: nil, {16<<20 + 1, 0}: remote.ErrUnreachable, {2, 31 * time.Second}: remote.ErrUnreachable,
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := New(Config{Transport: flink}).call(t.Context(), http.MethodGet, "https://flink.invalid", nil, new(string)); !errors.Is(err, want) {
				t.Errorf("%+v: %v", flink, err)
			}
		})
	}
}
