package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirproxy/weir/engine/internal/feed"
	"github.com/weirproxy/weir/engine/internal/result"
	"github.com/weirproxy/weir/internal/record"
)

// Origin is what is compared with the listed hosts: the scheme, the host, and the port unless it is the usual one.
func Origin(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil {
		return "", errors.New(`it must look like "https://HOST[:PORT]", with no login before the host`)
	}
	usual := map[string]string{"https": ":443", "http": ":80"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual), nil
}

func (s *Service) checkWebhook(address string) error {
	origin, err := Origin(address)
	if err != nil {
		return invalid("cannot use the webhook's address: %v", err)
	}
	if !slices.ContainsFunc(s.cfg.WebhookHosts, func(listed string) bool { listed, _ = Origin(listed); return listed == origin }) {
		return denied("webhooks may not go to %.200q\nhint: an admin lists hosts under queries.webhook_hosts in the gateway's config", origin)
	}
	return nil
}

// webhookItem has an id that is the same at every try.
func webhookItem(at feed.Origin, r *result.Record) []byte {
	trace := map[string]string{}
	for name, value := range at.Row.Headers.Trace().All() {
		trace[string(name)] = string(value)
	}
	item, _ := json.Marshal(struct { // the value is valid JSON, and the rest plain data
		ID     string            `json:"id"`
		Stream string            `json:"stream"`
		Op     string            `json:"op"`
		Key    string            `json:"key,omitempty"`
		Label  record.Label      `json:"label,omitempty"`
		Value  json.RawMessage   `json:"value,omitempty"`
		Trace  map[string]string `json:"trace,omitempty"`
	}{fmt.Sprintf("%s-%d-%d", at.Stream.ID, at.Partition, at.Row.Offset), at.Stream.Stream, string(r.Op.Name()), string(at.Row.Key), at.Row.Label, r.Value, trace})
	return item
}

func (h *shard) callWebhook(t *team) {
	c := t.call
	if len(c.job.results) == 0 {
		return
	}
	body := fmt.Appendf(nil, `{"sink":%q,"results":[`, c.job.query.Name)
	for _, r := range c.job.results {
		body = append(append(body, r.Value...), ',')
	}
	body, c.job.results = append(body[:len(body)-1], "]}"...), nil
	address := c.job.query.Webhook
	h.begin(c, func(ctx context.Context) error { return h.post(ctx, address, "", body) })
}

// post follows no redirect. Its errors leave out the address, whose path may be a secret.
func (s *Service) post(ctx context.Context, address, key string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	if err := s.checkWebhook(address); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its address is not valid")
	}
	if req.Header.Set("Content-Type", "application/json"); key != "" {
		req.Header.Set(idempotencyKey, key)
	}
	resp, err := s.cfg.Transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxQuotedBytes) // so that the connection can be used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with the status %d", resp.StatusCode)
	}
	return nil
}
