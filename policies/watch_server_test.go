package policies

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

// A bundleServer serves one tarball to whoever has its token.
type bundleServer struct {
	*httptest.Server
	t                      *testing.T
	config                 Config
	tarball                atomic.Pointer[[]byte]
	downloads, notModified atomic.Int64
	faults                 atomic.Int64
}

func newBundleServer(t *testing.T, tarball []byte) *bundleServer {
	s := &bundleServer{t: t}
	s.serve(tarball)
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tarball := *s.tarball.Load()
		etag := fmt.Sprintf(`"%x"`, sha256.Sum256(tarball))
		switch {
		case r.Header.Get("Authorization") != "Bearer sesame":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Header.Get("If-None-Match") == etag:
			s.notModified.Add(1)
			w.WriteHeader(http.StatusNotModified)
		default:
			s.downloads.Add(1)
			w.Header().Set("ETag", etag)
			_, _ = w.Write(tarball)
		}
	}))
	t.Cleanup(s.Close)
	s.config.Server = &Server{
		URL: s.URL + "/bundle.tar.gz?signature=hush", Token: func() (string, error) { return "sesame", nil },
		TLS: s.Client().Transport.(*http.Transport).TLSClientConfig, Every: 10 * time.Millisecond, CopyDir: t.TempDir(),
	}
	s.config.Events = func(e record.Event) {
		if strings.Contains(e.Reason, "hush") || strings.Contains(e.Reason, "sesame") {
			t.Errorf("a secret is in %q", e.Reason)
		}
		if e.Kind == record.Fault {
			s.faults.Add(1)
		}
	}
	return s
}

func (s *bundleServer) serve(tarball []byte) { s.tarball.Store(&tarball) }

func (s *bundleServer) follow() (e *Engine, stop func()) {
	e = sure(loadBundle(s.t, s.config))
	ctx, cancel := context.WithCancel(s.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { e.Watch(ctx) })
	stop = func() { cancel(); watching.Wait() }
	s.t.Cleanup(stop)
	return e, stop
}

func (s *bundleServer) awaitPolls() {
	before := s.notModified.Load()
	weirtest.Eventually(s.t, "three more polls", func() bool { return s.notModified.Load() >= before+3 })
}

func wantReader(t *testing.T, e *Engine, name, problem string) {
	t.Helper()
	got := e.Status().Problem
	if allows(e, "a", record.Read, "stream:q") != (name == "a") || allows(e, "b", record.Read, "stream:q") != (name == "b") ||
		!strings.Contains(got, problem) || problem == "" && got != "" {
		t.Errorf("want %s alone to read, and the problem %q; the status is %+v", name, problem, e.Status())
	}
}

func TestServersBundleIsDownloadedOnceAndABadOneKeepsTheLastGood(t *testing.T) {
	s := newBundleServer(t, fileSet{"a.rego": openToA}.tarball())
	e, stop := s.follow()
	s.awaitPolls()
	wantReader(t, e, "a", "")

	s.serve(fileSet{"a.rego": openToB}.tarball())
	s.awaitPolls()
	wantReader(t, e, "b", "")

	s.serve(fileSet{"a.rego": openToA + "deny contains {"}.tarball())
	s.awaitPolls()
	wantReader(t, e, "b", "a.rego:3")
	if s.downloads.Load() != 3 || s.faults.Load() != 1 {
		t.Errorf("three bundles, one of them bad, took %d downloads and %d reports", s.downloads.Load(), s.faults.Load())
	}

	stop()
	e, _ = s.follow()
	wantReader(t, e, "b", "a.rego:3")
	s.serve(fileSet{"a.rego": openToA}.tarball())
	s.awaitPolls()
	wantReader(t, e, "a", "")
}

func TestWithTheServerDownTheLastBundleDecidesAfterARestartToo(t *testing.T) {
	private, public := newKeyPair()
	signed, _, _ := sure(loadBundle(t, Config{Archive: fileSet{"a.rego": openToA}.tarball()})).Build(BuildOptions{SigningKey: private})
	s := newBundleServer(t, signed)
	s.config.VerificationKeys = public
	e, stop := s.follow()

	unsigned := fileSet{"a.rego": openToB}.tarball()
	s.serve(unsigned)
	s.awaitPolls()
	wantReader(t, e, "a", "not signed")

	s.Close()
	weirtest.Eventually(t, "the outage to be noticed", func() bool { return strings.Contains(e.Status().Problem, "cannot download") })
	stop()
	wantReader(t, sure(loadBundle(t, s.config)), "a", "cannot download")

	copies := sure(filepath.Glob(filepath.Join(s.config.Server.CopyDir, "*")))
	sure(0, os.WriteFile(copies[0], unsigned, 0o600))
	_, err := loadBundle(t, s.config)
	wantRefusal(t, "a copy that was swapped", err, "not signed")

	s.config.Server.URL = s.URL + "/another.tar.gz"
	_, err = loadBundle(t, s.config)
	wantRefusal(t, "another address", err, "no earlier bundle is kept")
}

func TestServerCannotBringBackAnOlderSignedBundle(t *testing.T) {
	private, public := newKeyPair()
	sign := func(rules string, at int64) []byte {
		e := sure(Load(t.Context(), Config{Archive: fileSet{"a.rego": rules}.tarball(), Catalog: catalog.Empty, Now: func() time.Time { return time.Unix(at, 0) }}))
		signed, _, err := e.Build(BuildOptions{SigningKey: private})
		return sure(signed, err)
	}
	old := sign(openToA, 1000)
	s := newBundleServer(t, old)
	s.config.VerificationKeys = public
	e, stop := s.follow()
	s.serve(sign(openToB, 2000))
	s.awaitPolls()

	for _, replayed := range [][]byte{sign(openToA, 0), old} {
		s.serve(replayed)
		s.awaitPolls()
		wantReader(t, e, "b", "older than the last good one")
	}
	stop()
	e, _ = s.follow()
	wantReader(t, e, "b", "older than the last good one")

	s.serve(sign(openToA, 3000))
	s.awaitPolls()
	wantReader(t, e, "a", "")
}

func TestServerNeedsTheRightTokenAndAKnownAuthority(t *testing.T) {
	s := newBundleServer(t, fileSet{"a.rego": openToA}.tarball())
	s.config.Server.Token = nil
	_, err := loadBundle(t, s.config)
	wantRefusal(t, "no token", err, "check the bearer token")
	s.config.Server.TLS = nil
	_, err = loadBundle(t, s.config)
	wantRefusal(t, "no CA", err, "certificate")
}

func TestRedirectCarriesNoSecretAndNeverLeavesTLS(t *testing.T) {
	storage := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("the storage was sent %v", r.Header)
		}
		_, _ = w.Write(fileSet{"a.rego": openToA}.tarball())
	})
	loadVia := func(target *httptest.Server) (*Engine, error) {
		defer target.Close()
		front := httptest.NewTLSServer(http.RedirectHandler(target.URL, http.StatusFound))
		defer front.Close()
		config := newBundleServer(t, nil).config
		config.Server.URL = front.URL + "?signature=hush"
		return loadBundle(t, config)
	}
	wantReader(t, sure(loadVia(httptest.NewTLSServer(storage))), "a", "")
	_, err := loadVia(httptest.NewServer(storage))
	wantRefusal(t, "a redirect to http", err, "without TLS")
}
