package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type transport func(*http.Request) *http.Response

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) {
	return f(r), context.Cause(r.Context())
}

type reader func([]byte) (int, error)

func (f reader) Read(p []byte) (int, error) { return f(p) }

func TestADownloadPastItsLimitsFails(t *testing.T) {
	serving := func(body io.Reader) *http.Response {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}
	}
	redirecting := func(times int) transport {
		return func(*http.Request) *http.Response {
			if times--; times < 0 {
				return serving(strings.NewReader("a tarball"))
			}
			return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"/next"}}, Body: http.NoBody}
		}
	}
	for _, c := range []struct {
		server transport
		want   string
		after  time.Duration
	}{
		{redirecting(5), "<nil>", 0},
		{redirecting(6), "more than 5 redirects", 0},
		{func(r *http.Request) *http.Response { <-r.Context().Done(); return nil }, "no answer in 10s", 10 * time.Second},
		{func(r *http.Request) *http.Response {
			return serving(reader(func([]byte) (int, error) { <-r.Context().Done(); return 0, r.Context().Err() }))
		}, "cannot download", 2 * time.Minute},
		{func(*http.Request) *http.Response {
			return serving(reader(func(p []byte) (int, error) { return len(p), nil }))
		}, "larger than 83 MiB", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, err := NewClient(Server{URL: "https://bundles.invalid", Every: time.Second})
			if err != nil {
				t.Fatal(err)
			}
			client.http.Transport = c.server
			start := time.Now()
			if _, err := client.Fetch(t.Context()); !strings.Contains(fmt.Sprint(err), c.want) || time.Since(start) != c.after {
				t.Errorf("got %v after %v, want %q after %v", err, time.Since(start), c.want, c.after)
			}
		})
	}
}
