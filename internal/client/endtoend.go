package client

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
)

// sealer is nil unless the profile lists streams that are sealed end to end.
func (p *Profile) sealer() (*endtoend.Sealer, error) {
	if len(p.EndToEnd.Streams) == 0 {
		return nil, nil
	}
	config, err := p.TLS()
	if err != nil {
		return nil, err
	}
	password, err := p.Secret()
	if err != nil {
		return nil, err
	}
	return endtoend.NewSealer(p.EndToEnd, p.SourceName(), endtoend.NewControl(p.Control, config, func(r *http.Request) {
		if token, _ := p.Bearer(); token != "" {
			r.Header.Set("Authorization", "Bearer "+token.Reveal())
		} else if password != "" {
			r.SetBasicAuth(p.User, password.Reveal())
		}
	}))
}

// opener is nil for a profile that only seals, or has nothing to do with it.
func (p *Profile) opener() (*endtoend.Opener, error) {
	if p.EndToEnd.Key == "" && p.EndToEnd.Sources == "" {
		return nil, nil
	}
	return endtoend.NewOpener(p.EndToEnd)
}

// opening opens records on their way to deliver, and stops at one that does not verify.
func opening(opener *endtoend.Opener, deliver func([]*kgo.Record) error) func([]*kgo.Record) error {
	return func(records []*kgo.Record) error {
		for i, r := range records {
			opened := RecordOf(r)
			if _, err := opener.Open(r.Topic, r.Partition, &opened); err != nil {
				_ = deliver(records[:i]) // the record is the error to tell of
				return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
			}
			Replace(r, &opened)
		}
		return deliver(records)
	}
}

// RecordOf shares r's key and value.
func RecordOf(r *kgo.Record) record.Record {
	converted := record.Record{Offset: r.Offset, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		converted.Headers.Add(h.Key, h.Value)
	}
	return converted
}

// Replace gives r a copy of another record's key, value and headers.
func Replace(r *kgo.Record, with *record.Record) {
	r.Key, r.Value, r.Headers = bytes.Clone(with.Key), bytes.Clone(with.Value), nil
	for name, value := range with.Headers.All() {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(name), Value: bytes.Clone(value)})
	}
}
