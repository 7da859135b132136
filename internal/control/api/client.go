package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

var maxResponseBytes = 256 << 20 // a test lowers it

// A Client calls one gateway's control API. A refusal is an *Error; after any
// other error, a change may or may not have been made.
type Client struct {
	base           string
	user, password string
	token          string
	http           *http.Client
}

// NewClient returns a client of the API at an https URL. With no password, it
// logs in by the certificate in config.
func NewClient(address string, config *tls.Config, user, password string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("the control API's address must look like %q", "https://HOST:PORT")
	}
	return &Client{
		base: strings.TrimSuffix(address, "/") + "/v1/", user: user, password: password,
		http: &http.Client{
			Transport: &http.Transport{TLSClientConfig: config},
			// The API never redirects, and a password must not follow whatever does.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// UseToken makes the client log in with a bearer token, unless that is empty.
func (c *Client) UseToken(token string) { c.token = token }

// Wrap puts something between the client and its connections.
func (c *Client) Wrap(wrap func(http.RoundTripper) http.RoundTripper) {
	c.http.Transport = wrap(c.http.Transport)
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// escape makes a name one path segment. Dots are escaped so that none is "..".
func escape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func call[Response any](ctx context.Context, c *Client, method, path string, request any) (response Response, err error) {
	body, err := c.send(ctx, method, path, request)
	if err != nil {
		return response, err
	}
	defer body.Close()
	limited := &io.LimitedReader{R: body, N: int64(maxResponseBytes)}
	if err := json.NewDecoder(limited).Decode(&response); err != nil {
		if limited.N == 0 {
			err = fmt.Errorf("it is over the limit of %d MiB", maxResponseBytes>>20)
		}
		return response, fmt.Errorf("cannot read the answer from %s: %w", c.base, err)
	}
	return response, nil
}

// send returns the body of a successful answer.
func (c *Client) send(ctx context.Context, method, path string, request any) (_ io.ReadCloser, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	switch {
	case c.token != "":
		req.Header.Set("Authorization", "Bearer "+c.token)
	case c.password != "":
		req.SetBasicAuth(c.user, c.password)
	}
	res, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the method and the route
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the control API at %s: %w\nhint: check that the gateway runs, and the profile's \"control\" and \"ca\"", req.URL.Host, err)
	}
	if res.StatusCode == http.StatusOK {
		return res.Body, nil
	}
	defer res.Body.Close()
	refusal := &Error{Status: res.StatusCode}
	if json.NewDecoder(io.LimitReader(res.Body, int64(maxResponseBytes))).Decode(refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("%s answered with HTTP status %d, and not as Weir's control API does", c.base, res.StatusCode)
	}
	return nil, refusal
}
