// Package remote downloads bundles as OPA's bundle service API describes, and
// keeps a copy of the last good one.
package remote

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/weirproxy/weir/policies/internal/bundle"
)

const (
	answerTimeout   = 10 * time.Second // until the server begins to answer
	downloadTimeout = 2 * time.Minute
	maxRedirects    = 5
)

// A Server serves one bundle over HTTP.
type Server struct {
	URL string
	// Token, if it is set, gives the bearer token. It is called for each request.
	Token func() (string, error)
	TLS   *tls.Config
	// Every is the time between two requests.
	Every time.Duration
	// CopyDir is the folder that keeps the last good bundle, for a start without the server.
	CopyDir string
}

// A Client asks a Server for its bundle. It is not for concurrent use.
type Client struct {
	Server
	// Name is the URL without what may be secret in it.
	Name string

	http *http.Client
	etag string
}

// NewClient makes no request yet.
func NewClient(s Server) (*Client, error) {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || s.Every <= 0 {
		return nil, errors.New("a bundle server needs an http or https URL, and a time between requests")
	}
	return &Client{
		Server: s, Name: u.Scheme + "://" + u.Host + u.EscapedPath(),
		http: &http.Client{
			Timeout: downloadTimeout, CheckRedirect: checkRedirect,
			// Without compression, or a server that calls the tarball gzip-encoded would have it unpacked.
			Transport: &http.Transport{TLSClientConfig: s.TLS, Proxy: http.ProxyFromEnvironment, DisableCompression: true},
		},
	}, nil
}

// checkRedirect follows a server to its storage, which gets no token.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case next.URL.Scheme != "https" && (first.Scheme == "https" || next.URL.Hostname() != first.Hostname()):
		return errors.New("it redirects to an address without TLS")
	case next.URL.Host != first.Host:
		next.Header.Del("Authorization")
	}
	next.Header.Del("Referer") // the first URL's query may be a credential
	return nil
}

// Fetch returns the tarball, or nil if it is the one that Fetch last returned.
func (c *Client) Fetch(ctx context.Context) ([]byte, error) {
	tarball, err := c.fetch(ctx)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot download %s: %w", c.Name, err)
	}
	return tarball, nil
}

func (c *Client) fetch(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := c.request(ctx)
	if err != nil {
		return nil, err
	}
	silence := time.AfterFunc(answerTimeout, func() { cancel(fmt.Errorf("no answer in %v", answerTimeout)) })
	res, err := c.http.Do(req)
	silence.Stop()
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	switch status := res.StatusCode; {
	case status == http.StatusNotModified && c.etag != "":
		return nil, nil
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return nil, fmt.Errorf("HTTP status %d\nhint: check the bearer token", status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("HTTP status %d", status)
	}
	tarball, err := io.ReadAll(io.LimitReader(res.Body, bundle.MaxTarball+1))
	switch {
	case err != nil:
		return nil, err
	case len(tarball) == 0:
		return nil, errors.New("the answer is empty")
	case len(tarball) > bundle.MaxTarball:
		return nil, fmt.Errorf("it is larger than %d MiB", bundle.MaxTarball>>20)
	}
	c.etag = res.Header.Get("ETag")
	return tarball, nil
}

func (c *Client) request(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return nil, err
	}
	if c.etag != "" {
		req.Header.Set("If-None-Match", c.etag)
	}
	if c.Token != nil {
		token, err := c.Token()
		if err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req, nil
}

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// CopyPath is where Keep puts the bundle. Each address has its own, so that a
// gateway that is pointed elsewhere does not fall back on another's rules.
func (c *Client) CopyPath() string {
	digest := sha256.Sum256([]byte(c.Name))
	return filepath.Join(c.CopyDir, fmt.Sprintf("bundle-%x.tar.gz", digest[:8]))
}

// Keep replaces the copy, whole or not at all.
func (c *Client) Keep(tarball []byte) error {
	if c.CopyDir == "" {
		return nil
	}
	f, err := os.CreateTemp(c.CopyDir, ".bundle-*")
	if err == nil {
		defer func() { _ = os.Remove(f.Name()) }() // gone already, if all went well
		_, err = f.Write(tarball)
		if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
			err = os.Rename(f.Name(), c.CopyPath())
		}
	}
	if err != nil {
		return fmt.Errorf("cannot keep a copy of the bundle: %w", err)
	}
	return nil
}
