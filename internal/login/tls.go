package login

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
)

// TLSFiles name a listener's PEM files.
type TLSFiles struct {
	Cert     string `yaml:"cert"`
	Key      string `yaml:"key"`
	ClientCA string `yaml:"client_ca,omitempty"` // without it, clients are not asked for certificates
}

// ServerTLS returns a configuration that follows the files. Each handshake looks
// at them, so open connections are untouched. Files that have become unusable are
// reported once, and the last good ones stay.
//
// Handshakes start from the returned value, so changes to it take effect; changes
// to a clone of it do not.
func ServerTLS(files TLSFiles, events record.Sink) (*tls.Config, error) {
	if files.Cert == "" || files.Key == "" {
		return nil, errors.New("cannot serve TLS without a certificate and its key\nhint: set both cert and key")
	}
	if events == nil {
		events = func(record.Event) {}
	}
	pair := &watched[*tls.Certificate]{paths: []string{files.Cert, files.Key}, parse: parsePair}
	if _, err := pair.reload(); err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(events), nil },
	}
	if files.ClientCA == "" {
		return config, nil
	}

	authorities := &watched[*x509.CertPool]{
		paths: []string{files.ClientCA},
		parse: func(contents [][]byte) (*x509.CertPool, error) { return parseAuthorities(contents[0]) },
	}
	if _, err := authorities.reload(); err != nil {
		return nil, err
	}
	config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, authorities.value
	config.SessionTicketsDisabled = true // so that every connection is judged by today's authorities
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		next := config.Clone()
		next.ClientCAs = authorities.current(events)
		return next, nil
	}
	return config, nil
}

// A watched is the last good value that some files have held. It compares their
// contents, which costs little beside a handshake and, unlike their times, misses
// no change.
type watched[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)

	mu    sync.Mutex
	seen  [sha256.Size]byte // of the last contents, good or bad
	value T
}

func (w *watched[T]) current(events record.Sink) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch changed, err := w.reload(); {
	case err != nil:
		events(record.Event{Kind: record.Fault, Reason: err.Error() + "; what was last loaded stays in use"})
	case changed:
		events(record.Event{Kind: record.Changed, Reason: "reloaded " + strings.Join(w.paths, " and ")})
	}
	return w.value
}

func (w *watched[T]) reload() (changed bool, err error) {
	contents := make([][]byte, len(w.paths))
	digest := sha256.New()
	for i := 0; i < len(w.paths) && err == nil; i++ {
		contents[i], err = readFile(w.paths[i])
		fmt.Fprintf(digest, "%d %v %s", len(contents[i]), err, contents[i])
	}
	seen := [sha256.Size]byte(digest.Sum(nil))
	if seen == w.seen {
		return false, nil
	}
	w.seen = seen
	var value T
	if err == nil {
		value, err = w.parse(contents)
	}
	if err != nil {
		return false, fmt.Errorf("cannot load %s for TLS: %w", strings.Join(w.paths, " and "), err)
	}
	w.value = value
	return true, nil
}

func parsePair(contents [][]byte) (*tls.Certificate, error) {
	if _, err := parseCertificates(contents[0]); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	return &pair, err
}

func parseAuthorities(contents []byte) (*x509.CertPool, error) {
	certificates, err := parseCertificates(contents)
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, err
}

// parseCertificates refuses a file that was cut short, which the standard library
// would read as a shorter chain.
func parseCertificates(contents []byte) (certificates []*x509.Certificate, err error) {
	block, rest := pem.Decode(contents)
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	switch {
	case bytes.Contains(rest, []byte("-----")):
		return nil, errors.New("the file ends in the middle of a PEM block")
	case len(certificates) == 0:
		return nil, errors.New("the file has no certificate in PEM")
	}
	return certificates, nil
}

var errTooLarge = fmt.Errorf("it has more than %d bytes", maxFile)

func readFile(path string) ([]byte, error) {
	contents, err := smallfile.Read(path, maxFile)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return nil, errTooLarge
	}
	return contents, err
}

func readBounded(r io.Reader) ([]byte, error) {
	contents, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if len(contents) > maxFile {
		return nil, errTooLarge
	}
	return contents, err
}
