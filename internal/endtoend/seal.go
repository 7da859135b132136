package endtoend

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	askEvery   = time.Second // who may read, while there are records to seal
	askTimeout = 10 * time.Second
	keyAge     = 24 * time.Hour
)

// Control is the gateway's control API.
type Control struct {
	url    string
	client *http.Client
	logIn  func(*http.Request)
}

// NewControl takes a function that adds the source's password or token to a request.
func NewControl(url string, config *tls.Config, logIn func(*http.Request)) Control {
	return Control{url, &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, IdleConnTimeout: 5 * askEvery},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // a password must not follow one
	}, logIn}
}

// A Sealer seals one source's records for those readers that the source knows and the
// gateway authorizes. It makes a new key whenever they change. It is safe for concurrent use.
type Sealer struct {
	config  Config
	source  string
	control Control

	mu     sync.Mutex
	topics map[string]*epoch
}

// An epoch is one key of one topic.
type epoch struct {
	key         *seal.Key
	readers     map[string]*ecdh.PublicKey
	made, asked time.Time
}

// NewSealer returns a sealer. Without a folder of readers it refuses the config's streams.
func NewSealer(c Config, source string, control Control) (*Sealer, error) {
	if c.Readers != "" {
		if u, err := url.Parse(control.url); err != nil || u.Scheme != "https" || u.Host == "" {
			return nil, errors.New("sealing end to end needs the control API's address, as https://HOST:PORT")
		}
		if _, err := readReaders(c.Readers); err != nil {
			return nil, err
		}
	}
	return &Sealer{config: c, source: source, control: control, topics: map[string]*epoch{}}, nil
}

// For returns what seals a topic's records in place, or nil if it is not one of the streams. A nil Sealer has none.
func (s *Sealer) For(ctx context.Context, topic string) func([]record.Record) error {
	if s == nil || !s.config.Seals(topic) {
		return nil
	}
	return func(records []record.Record) error {
		key, err := s.key(ctx, topic)
		if err != nil {
			return fmt.Errorf("cannot seal it end to end: %w", err)
		}
		for i := range records {
			sealRecord(key, topic, &records[i])
		}
		return nil
	}
}

func sealRecord(key *seal.Key, topic string, r *record.Record) {
	var secret, open record.Headers
	secret.AddApplication(r.Headers)
	for name, value := range r.Headers.All() {
		if record.Reserved(name) {
			open.Add(string(name), value)
		}
	}
	plaintext := append(record.AppendBytes(binary.AppendVarint(nil, int64(secret.Count)), secret.Encoded), r.Value...)
	if envelope := key.SealEntry(binding(topic, r), plaintext); r.Value != nil {
		r.Value = envelope
	} else {
		open.Add(HeaderSealed, envelope)
	}
	r.Headers = open
}

func (s *Sealer) key(ctx context.Context, topic string) (*seal.Key, error) {
	if s.config.Readers == "" {
		return nil, errors.New("no folder of readers is named")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e, now := s.topics[topic], time.Now()
	if e != nil && now.Sub(e.asked) < askEvery {
		return e.key, nil
	}
	readers, err := s.authorized(ctx, topic)
	if err != nil {
		return nil, err
	}
	if e == nil || now.Sub(e.made) > keyAge || !maps.EqualFunc(e.readers, readers, func(a, b *ecdh.PublicKey) bool { return a.Equal(b) }) {
		e = &epoch{readers: readers, made: now}
		if e.key, err = s.newKey(ctx, topic, readers); err != nil {
			return nil, err
		}
		s.topics[topic] = e
	}
	e.asked = now
	return e.key, nil
}

// authorized lets the gateway take readers away, and never add one.
func (s *Sealer) authorized(ctx context.Context, topic string) (map[string]*ecdh.PublicKey, error) {
	readers, err := readReaders(s.config.Readers)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", run.ErrKeyUnavailable, err) // someone may be editing the folder
	}
	var answer Readers
	if err := s.control.post(ctx, topic, "readers", Readers{slices.Sorted(maps.Keys(readers))}, &answer); err != nil {
		return nil, err
	}
	maps.DeleteFunc(readers, func(name string, _ *ecdh.PublicKey) bool { return !slices.Contains(answer.Readers, name) })
	if len(readers) == 0 {
		return nil, fmt.Errorf("nobody could ever open it, since none of the users in %s may read the stream\nhint: grant one of them read", s.config.Readers)
	}
	return readers, nil
}

// newKey returns a key once its wrapped copies are durable.
func (s *Sealer) newKey(ctx context.Context, topic string, readers map[string]*ecdh.PublicKey) (*seal.Key, error) {
	var (
		id     seal.KeyID
		secret [seal.KeySize]byte
	)
	rand.Read(id[:])
	rand.Read(secret[:])
	wraps := Wraps{Source: s.source, Key: id[:], Readers: map[string][]byte{}}
	for name, reader := range readers {
		public, err := hpke.NewDHKEMPublicKey(reader)
		if err == nil {
			wraps.Readers[name], err = hpke.Seal(public, kdf, aead, wrappingInfo(topic, id), secret[:])
		}
		if err != nil {
			return nil, fmt.Errorf("cannot wrap a key for %q: %w", name, err)
		}
	}
	return seal.NewKey(id, record.ID{}, "", secret), s.control.post(ctx, topic, "wraps", wraps, new(struct{}))
}

// post wraps run.ErrKeyUnavailable if trying again may help.
func (c Control) post(ctx context.Context, topic, what string, request, response any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	body, _ := json.Marshal(request) // plain data cannot fail
	address := strings.TrimSuffix(c.url, "/") + "/v1/streams/" + strings.ReplaceAll(url.PathEscape(topic), ".", "%2E") + "/" + what
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	c.logIn(req)
	res, err := c.client.Do(req)
	if err != nil {
		return fmt.Errorf("%w: %w", run.ErrKeyUnavailable, err)
	}
	defer res.Body.Close()
	answer := json.NewDecoder(io.LimitReader(res.Body, 1<<20))
	if res.StatusCode == http.StatusOK {
		return answer.Decode(response)
	}
	var refusal struct {
		Message string `json:"error"`
	}
	_ = answer.Decode(&refusal) // the status says enough without it
	if err = fmt.Errorf("the control API answers %d: %.500q", res.StatusCode, refusal.Message); res.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("%w: %w", run.ErrKeyUnavailable, err)
	}
	return err
}
