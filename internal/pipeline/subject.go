package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

const maxSubject = 1024 // bytes

var errNoSubject = errors.New("it names no subject")

// A subjectReader finds whom the records of one stream are about.
type subjectReader struct {
	stream *catalog.Stream
	field  catalog.SubjectField
	plan   *payload.Plan // nil for a header, or a key that is text
	places int           // how many fields the plan reads; the first that is there counts
}

// subjectReader keeps the last one on the bench: plans take time to make.
func (a *admitter) subjectReader() (*subjectReader, error) {
	if a.subjects.stream == a.Stream {
		return &a.subjects, nil
	}
	field, err := catalog.ParseSubjectField(a.Stream.Subject)
	if err != nil {
		return nil, err
	}
	s := subjectReader{stream: a.Stream, field: field}
	if len(field.Path) > 0 {
		codec, err := a.cfg.Schemas.Value(a.Stream)
		if field.InKey {
			if codec, err = a.cfg.Schemas.Key(a.Stream); codec == nil {
				codec = payload.JSON
			}
		}
		if err != nil {
			return nil, err
		}
		paths := subjectPaths(a.Stream, field)
		if s.plan, err = codec.Plan(payload.Spec{Fields: paths}); err != nil {
			return nil, refuse(Invalid, "its subject %q cannot be read: %v", a.Stream.Subject, err)
		}
		s.places = len(paths)
	}
	a.subjects = s
	return &a.subjects, nil
}

// subjectPaths looks inside Debezium's envelope, and the JSON converter's around it.
func subjectPaths(stream *catalog.Stream, field catalog.SubjectField) (paths []expr.Path) {
	prefixes := [][]string{nil}
	switch debezium := stream.Payload.Envelope == catalog.Debezium; {
	case debezium && field.InKey:
		prefixes = [][]string{nil, {"payload"}}
	case debezium:
		prefixes = [][]string{{"after"}, {"before"}, {"payload", "after"}, {"payload", "before"}}
	}
	for _, prefix := range prefixes {
		var path expr.Path
		for _, name := range slices.Concat(prefix, field.Path) {
			path = append(path, expr.Member(name))
		}
		paths = append(paths, path)
	}
	return paths
}

func (s *subjectReader) read(scanner *payload.Scanner, r *record.Record) (name []byte, err error) {
	encoded := r.Value
	switch {
	case s.field.Header != "":
		return onlyHeader(r, s.field.Header)
	case s.field.InKey:
		encoded = r.Key
	}
	if s.plan == nil || encoded == nil {
		return encoded, nil
	}
	if err := schema.CheckHeaders(&s.stream.Payload, r.Headers); err != nil {
		return nil, err
	}
	if err := s.plan.Scan(scanner, encoded); err != nil {
		return nil, err
	}
	for i := range s.places {
		switch v := scanner.Field(i); {
		case v.Kind == expr.Undefined, v.Kind == expr.Null:
		// 42.0 would escape the erasure of 42.
		case v.Kind == expr.String, v.Kind == expr.Number && !bytes.ContainsAny(v.Text, ".eE"):
			return v.Text, nil
		default:
			return nil, errors.New("a subject is text, or a whole number in plain digits")
		}
	}
	return nil, nil
}

func onlyHeader(r *record.Record, wanted string) (found []byte, err error) {
	for name, value := range r.Headers.All() {
		if string(name) != wanted {
			continue
		}
		if found != nil && !bytes.Equal(found, value) {
			return nil, errors.New("the header is repeated with another value")
		}
		found = value
	}
	return found, nil
}

// chooseSubjectKeys fills a.keys, but leaves out the tombstones that name no subject.
func (a *admitter) chooseSubjectKeys(ctx context.Context, records []record.Record) error {
	reader, err := a.subjectReader()
	if err != nil {
		return err
	}
	wanted, of := make([]keymgmt.Subject, 0, len(records)), make([]int, 0, len(records))
	var names []byte
	for i := range records {
		name, err := reader.read(&a.scanner, &records[i])
		switch {
		case errors.Is(err, payload.ErrUnavailable):
			return err
		case err != nil:
		case len(name) == 0 && records[i].Value == nil:
			continue
		case len(name) == 0:
			err = errNoSubject
		case len(name) > maxSubject:
			err = fmt.Errorf("a subject may have at most %d bytes", maxSubject)
		}
		if err != nil {
			return a.refuseRecord(Invalid, &records[i], fmt.Errorf("%w\nhint: the stream seals each record under the key of its %q", err, a.Stream.Subject))
		}
		names = append(names, name...) // name may lie in the scanner
		wanted, of = append(wanted, keymgmt.Subject{Label: a.used[a.verdicts[i].label].label, Name: slices.Clip(names[len(names)-len(name):])}), append(of, i)
	}
	if len(wanted) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keys, err := a.cfg.Keys.SubjectKeys(ctx, a.Stream.ID, wanted)
	for n, key := range keys {
		a.keys[of[n]] = key
		a.used[a.verdicts[of[n]].label].count-- // it is no use of the label's own key
	}
	return err
}
