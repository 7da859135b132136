package schema

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// A Registry is a server with the API of Confluent's Schema Registry.
type Registry struct {
	URL             string
	User            string
	Password, Token record.Secret
	Transport       http.RoundTripper // nil is the default
	Timeout         time.Duration     // for one schema, with all that it refers to
}

type client struct {
	Registry
	http   http.Client
	outage atomic.Pointer[outage]
}

// An outage spares a failing registry, and the readers who would wait for it, for a moment.
type outage struct {
	err   error
	until time.Time
}

func newClient(r Registry) *client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{Registry: r, http: http.Client{Transport: r.Transport, CheckRedirect: stay}}
}

// A version is the registry's answer for one schema.
type version struct {
	Schema     string      `json:"schema"`
	Type       string      `json:"schemaType"`
	References []reference `json:"references"`
}

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

var (
	formats     = map[string]catalog.Format{"AVRO": catalog.Avro, "PROTOBUF": catalog.Protobuf, "JSON": catalog.JSONSchema}
	errTooLarge = fmt.Errorf("%w: with what it refers to, it has more than %d KiB or %d files", ErrUnusable, maxSourceBytes>>10, maxFiles)
)

func (c *client) byID(ctx context.Context, id uint32) (*source, error) {
	return c.source(ctx, fmt.Sprint("/schemas/ids/", id))
}

func versionPath(subject string, version int) string {
	return fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(subject), version)
}

// source fetches a schema, and each name that it refers to, however indirectly, once.
func (c *client) source(ctx context.Context, path string) (*source, error) {
	s, size := new(source), 0
	queue := []reference{{Name: "(schema)"}}
	for i := 0; i < len(queue); i++ {
		if i > 0 {
			path = versionPath(queue[i].Subject, queue[i].Version)
		}
		var v version
		if err := c.get(ctx, path, &v); err != nil {
			return nil, err
		}
		if v.Schema == "" {
			return nil, errors.New("the Schema Registry answered without a schema\nhint: check schemas.url")
		}
		file := catalog.SchemaFile{Name: queue[i].Name, Text: v.Schema}
		s.Format, s.Files = cmp.Or(s.Format, formats[cmp.Or(v.Type, "AVRO")], "unknown"), append(s.Files, file)
		for _, next := range v.References {
			if len(queue) <= maxFiles && !slices.ContainsFunc(queue, func(r reference) bool { return r.Name == next.Name }) {
				queue = append(queue, next)
			}
		}
		stored, _ := json.Marshal(file) // plain data cannot fail
		if size += len(stored); size > maxSourceBytes || len(queue) > maxFiles {
			return nil, errTooLarge
		}
	}
	return s, nil
}

// get fails with ErrUnknown only if a registry, and not some proxy before it, says that it has no such thing.
func (c *client) get(ctx context.Context, path string, into any) error {
	if o := c.outage.Load(); o != nil && time.Now().Before(o.until) {
		return o.err
	}
	err := c.call(ctx, path, into)
	if err != nil && !errors.Is(err, ErrUnknown) && !errors.Is(err, ErrUnusable) && !errors.Is(err, context.Canceled) {
		c.outage.Store(&outage{err, time.Now().Add(backoff + rand.N(backoff))})
	}
	return err
}

func (c *client) call(ctx context.Context, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(c.URL, "/")+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	} else if c.User != "" {
		request.SetBasicAuth(c.User, c.Password.Reveal())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the Schema Registry: %w", errors.Unwrap(err)) // without the URL, which has the id
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 2*maxSourceBytes+1))
	var refusal struct {
		Code int `json:"error_code"`
	}
	switch status := response.StatusCode; {
	case err != nil:
		return fmt.Errorf("cannot read the Schema Registry's answer: %w", err)
	case status == http.StatusNotFound && json.Unmarshal(body, &refusal) == nil && refusal.Code >= 40401 && refusal.Code <= 40403:
		return ErrUnknown
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the Schema Registry refused the gateway with status %d\nhint: check its login under schemas in the config", status)
	case status != http.StatusOK:
		return fmt.Errorf("the Schema Registry answered with status %d", status)
	case len(body) > 2*maxSourceBytes:
		return errTooLarge
	case json.Unmarshal(body, into) != nil:
		return errors.New("the Schema Registry's answer is not the JSON expected\nhint: check schemas.url")
	}
	return nil
}
