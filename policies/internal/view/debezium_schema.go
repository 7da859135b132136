package view

// The JSON converter's wrapper carries a schema, by which Kafka Connect reads the payload.
// It fails on a null in a required column, and misreads text in a numeric one. So the
// schema is edited to describe what the masks leave.

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/payload"
)

// maxKeptSchema is the longest schema whose edit is kept for the next record.
const maxKeptSchema = 256 << 10

// A refitter edits wrappers' schemas for one set of masks. A nil one leaves them alone.
type refitter struct {
	edits edits // from the payload
	last  atomic.Pointer[refitting]
}

// A refitting is a wrapper up to the end of its schema, which is the same from record to record.
type refitting struct{ from, to []byte }

// apply returns wrapper, which is valid JSON, or else its edited copy in buffer.
func (f *refitter) apply(buffer *[]byte, wrapper []byte) ([]byte, error) {
	if f == nil || wrapper == nil {
		return wrapper, nil
	}
	r := f.last.Load()
	if r == nil || !bytes.HasPrefix(wrapper, r.from) {
		schema, end, first, err := findSchema(wrapper)
		if err != nil || schema == nil {
			return wrapper, err
		}
		edited, err := f.refitted(schema)
		if err != nil {
			return nil, err
		}
		r = &refitting{slices.Clone(wrapper[:end]), slices.Concat(wrapper[:end-len(schema)], edited)}
		if first && end <= maxKeptSchema { // otherwise it holds a row
			f.last.Store(r)
		}
	}
	*buffer = append(append((*buffer)[:0], r.to...), wrapper[len(r.from):]...)
	return *buffer, nil
}

// findSchema returns a wrapper's schema if that is an object, and where it ends.
func findSchema(wrapper []byte) (schema json.RawMessage, end int, first bool, err error) {
	d := json.NewDecoder(bytes.NewReader(wrapper))
	_, err = d.Token()
	for first = true; err == nil && d.More(); first = false {
		var name json.Token
		if name, err = d.Token(); err == nil {
			err = d.Decode(&schema)
		}
		if err == nil && name == "schema" && schema[0] == '{' {
			return schema, int(d.InputOffset()), first, nil
		}
	}
	if err != nil { // its message may quote the payload
		err = payload.ErrNotJSON
	}
	return nil, 0, false, err
}

func (f *refitter) refitted(text []byte) ([]byte, error) {
	var schema map[string]any
	d := json.NewDecoder(bytes.NewReader(text))
	if d.UseNumber(); d.Decode(&schema) != nil {
		return nil, payload.ErrNotJSON
	}
	if !refit(schema, f.edits) {
		return text, nil
	}
	return json.Marshal(schema)
}

// refit edits the schema of one value, from which the paths of e lead.
func refit(of any, e edits) (changed bool) {
	schema, ok := of.(map[string]any)
	if !ok || e.none() {
		return false
	}
	isArray := schema["type"] == "array"
	whole := slices.DeleteFunc(slices.Clone(e.masks), func(m payload.Mask) bool { return len(m.Path) > 0 || m.Each && isArray })
	if len(whole) > 0 {
		return retype(schema, slices.MinFunc(whole, strictestFirst).Kind)
	}
	switch schema["type"] {
	case "array":
		return refit(schema["items"], e)
	case "map":
		return refit(schema["values"], e.within(anyMember))
	}
	fields, _ := schema["fields"].([]any)
	for _, field := range fields {
		column, _ := field.(map[string]any)
		if name, ok := column["field"].(string); ok {
			changed = refit(column, e.within(name)) || changed
		}
	}
	return changed
}

// within returns the edits of one member, with a mask that removes it if it is not allowed.
func (e edits) within(name string) (inner edits) {
	for _, m := range e.masks {
		if len(m.Path) > 0 && (m.Path[0] == anyMember || strings.EqualFold(m.Path[0], name)) {
			m.Path = m.Path[1:]
			inner.masks = append(inner.masks, m)
		}
	}
	for _, path := range e.only {
		if path[0] != anyMember && path[0] != name {
			continue
		}
		if len(path) == 1 {
			return edits{masks: inner.masks}
		}
		inner.only = append(inner.only, path[1:])
	}
	if e.only != nil && inner.only == nil {
		inner.masks = append(inner.masks, payload.Mask{Kind: payload.Remove})
	}
	return inner
}

// retype makes a schema describe what a mask leaves. No default remains, which Connect would put in place of a null.
func retype(schema map[string]any, kind payload.MaskKind) (changed bool) {
	members, was := len(schema), schema["type"]
	delete(schema, "default")
	if kind <= payload.Null {
		changed, schema["optional"] = schema["optional"] != true, true
		return changed || len(schema) != members
	}
	is := "string"
	if name, _ := was.(string); kind == payload.Hash && slices.Contains(numericTypes, name) {
		is = "int64"
	}
	// A name makes a date or a decimal of the type.
	for _, detail := range []string{"name", "version", "parameters", "fields", "items", "keys", "values"} {
		delete(schema, detail)
	}
	schema["type"] = is
	return was != is || len(schema) != members
}

var numericTypes = []string{"int8", "int16", "int32", "int64", "float", "double"}
