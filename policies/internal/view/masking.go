package view

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

var (
	errTextKey = errors.New(`a mask names a field of the key, but the stream's keys are text
hint: leave out "field" to mask the whole key, or give the stream a --key-format`)
	errTextValue = errors.New(`a mask names a field, but the stream's values are text
hint: give the stream the --format that they have`)
	errWholeKey = errors.New(`a key that has fields cannot be redacted or hashed as a whole, since no reader could decode it
hint: name its fields with "field"`)
)

// A masking is one set of masks, planned for a stream. A nil plan edits nothing.
type masking struct {
	values   map[shape]*payload.Plan
	value    *payload.Plan    // outside Debezium's envelope there is only one shape
	keys     [2]*payload.Plan // bare and wrapped
	nullsKey bool
	// The schemas of wrappers, where a mask may change what they describe.
	keySchema, valueSchema *refitter

	headers     []headerMask // the strictest first
	onlyHeaders [][]string
}

// A shape is how an envelope is written, and which of its rows the reader may not see.
type shape struct {
	wrapped bool
	hidden  image
}

type headerMask struct {
	name []byte
	kind payload.MaskKind
	plan *payload.Plan // for the kinds that leave a value
}

func (r *reader) spec(e edits) payload.Spec {
	return payload.Spec{Masks: e.masks, Only: e.only, Secret: r.Secret}
}

func (r *reader) plan(codec payload.Codec, e edits) (*payload.Plan, error) {
	if e.none() {
		return nil, nil
	}
	return codec.Plan(r.spec(e))
}

// keyEdits adds that, in Debezium's envelope, a mask on a column covers the key too.
func (r *reader) keyEdits(m masks) edits {
	if r.enveloped() && r.keyCodec != nil {
		return m.key.and(m.value)
	}
	return m.key
}

func (r *reader) newMasking(key, value, headers edits) (*masking, error) {
	m := &masking{}
	if err := r.planKey(m, key); err != nil {
		return nil, fmt.Errorf("cannot mask the key: %w", err)
	}
	if err := r.planValue(m, value); err != nil {
		return nil, fmt.Errorf("cannot mask the value: %w", err)
	}
	if err := r.planHeaders(m, headers); err != nil {
		return nil, fmt.Errorf("cannot mask the headers: %w", err)
	}
	return m, nil
}

func (r *reader) planKey(m *masking, e edits) (err error) {
	isWhole := func(mask payload.Mask) bool { return len(mask.Path) == 0 }
	hasFields := e.only != nil || slices.ContainsFunc(e.masks, func(mask payload.Mask) bool { return !isWhole(mask) })
	m.nullsKey = slices.ContainsFunc(e.masks, func(mask payload.Mask) bool { return isWhole(mask) && mask.Kind <= payload.Null })
	switch {
	case m.nullsKey:
		return nil
	case r.keyCodec == nil && hasFields:
		return errTextKey
	case r.keyCodec == nil:
		m.keys[0], err = r.plan(payload.Text, e)
		return err
	case slices.ContainsFunc(e.masks, isWhole):
		return errWholeKey
	}
	if m.keys[0], err = r.plan(r.keyCodec, e); err == nil && len(r.wrappers) > 1 {
		m.keys[1], err = r.plan(r.keyCodec, inWrapper(e))
		m.keySchema = &refitter{edits: e}
	}
	return err
}

func (r *reader) planValue(m *masking, e edits) (err error) {
	if r.Stream.Payload.Values() == catalog.Text && !e.none() {
		return errTextValue
	}
	if !r.enveloped() {
		m.value, err = r.plan(r.valueCodec, e)
		return err
	}
	m.values = map[shape]*payload.Plan{}
	if !e.none() {
		m.valueSchema = &refitter{edits: inEnvelope(e, noImage)}
	}
	for _, hidden := range []image{noImage, before, after} {
		bare := inEnvelope(e, hidden)
		if m.values[shape{false, hidden}], err = r.plan(r.valueCodec, bare); err == nil && len(r.wrappers) > 1 {
			m.values[shape{true, hidden}], err = r.plan(r.valueCodec, inWrapper(bare))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) planHeaders(m *masking, e edits) (err error) {
	m.onlyHeaders = e.only
	if r.enveloped() {
		for _, name := range otherKeys {
			m.headers = append(m.headers, headerMask{name: []byte(name), kind: payload.Remove})
		}
	}
	for _, mask := range slices.SortedFunc(slices.Values(e.masks), strictestFirst) {
		h := headerMask{name: []byte(mask.Path[0]), kind: mask.Kind}
		if mask.Path = nil; mask.Kind > payload.Null {
			if h.plan, err = r.plan(payload.Text, edits{masks: []payload.Mask{mask}}); err != nil {
				return err
			}
		}
		m.headers = append(m.headers, h)
	}
	return nil
}

func strictestFirst(a, b payload.Mask) int {
	if a.Kind != b.Kind {
		return int(a.Kind) - int(b.Kind)
	}
	return a.Keep - b.Keep
}

func masked(plan *payload.Plan, s *payload.Scanner, b []byte) ([]byte, error) {
	if plan == nil || b == nil {
		return b, nil
	}
	if err := plan.Scan(s, b); err != nil {
		return nil, err
	}
	return s.Masked()
}

func (m *masking) maskValue(r row, hidden image) ([]byte, error) {
	switch {
	case r.enveloped():
		value, err := masked(m.values[shape{r.wrapped.value, hidden}], &r.value, r.rec.Value)
		if err != nil || !r.wrapped.value {
			return value, err
		}
		return m.valueSchema.apply(&r.refitted.value, value)
	case r.scanned.value && r.valuePlan == m.value: // it was masked as it was filtered
		return r.value.Masked()
	}
	return masked(m.value, &r.value, r.rec.Value)
}

func (m *masking) maskKey(r row) ([]byte, error) {
	plan := m.keys[0]
	switch {
	case m.nullsKey:
		return nil, nil
	case plan != nil && r.enveloped() && r.hasKeyFields():
		if err := r.scanKey(); err != nil {
			return nil, err
		}
		if r.wrapped.key {
			plan = m.keys[1]
		}
	}
	key, err := masked(plan, &r.key, r.rec.Key)
	if err == nil && plan != nil && r.wrapped.key {
		key, err = m.keySchema.apply(&r.refitted.key, key)
	}
	return key, inKey(err)
}

func (m *masking) maskHeaders(r row) (record.Headers, error) {
	if r.rec.Headers.Count == 0 || len(m.headers) == 0 && m.onlyHeaders == nil {
		return r.rec.Headers, nil
	}
	out := &r.headers
	out.Reset()
	for name, value := range r.rec.Headers.All() {
		if m.onlyHeaders != nil && !slices.ContainsFunc(m.onlyHeaders, func(allowed []string) bool { return allowed[0] == string(name) }) {
			continue
		}
		if i := slices.IndexFunc(m.headers, func(h headerMask) bool { return bytes.EqualFold(h.name, name) }); i >= 0 {
			var err error
			switch h := &m.headers[i]; h.kind {
			case payload.Remove:
				continue
			case payload.Null:
				value = nil
			default:
				value, err = masked(h.plan, &r.header, value)
			}
			if err != nil {
				return record.Headers{}, fmt.Errorf("in a header: %w", err)
			}
		}
		out.Encoded = record.AppendBytes(record.AppendBytes(out.Encoded, name), value)
		out.Count++
	}
	return *out, nil
}
