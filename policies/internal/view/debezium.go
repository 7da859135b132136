package view

// Debezium's envelope holds an operation and up to two rows, "before" and "after".
// Rules are written for one row, and are asked about each.
//
// Kafka Connect's JSON converter may put a key or a value inside {"schema": ...,
// "payload": ...}. One scan reads the fields for both cases, in this order:
//
//	value: for each wrapper, the envelope's own fields, then before's, then after's
//	key:   the wrapper's own fields, then for each wrapper the key's, then the value's

import (
	"errors"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

var (
	wrapper       = expr.Path{expr.Member("payload")}
	wrapperFields = []expr.Path{{expr.Member("schema")}, wrapper}

	envelopeFields = []expr.Path{{expr.Member("op")}, {expr.Member("before")}, {expr.Member("after")}}
	imageNames     = map[image]string{before: "before", after: "after"}

	// aboutTheChange is what an allow list leaves of the envelope, besides the rows.
	aboutTheChange = []string{"op", "source", "ts_ms", "ts_us", "ts_ns", "transaction"}
	// statement is the SQL behind a change, which quotes the values of any number of rows.
	statement = payload.Mask{Path: []string{"source", "query"}, Kind: payload.Null}
	// otherKeys are the headers that name a row's old or new key, when that changes.
	otherKeys = []string{"__debezium.oldkey", "__debezium.newkey"}

	errNotEnvelope = errors.New(`the value is not in Debezium's envelope: it needs one "op" that is c, r, u, d or t, and rows that are objects
hint: if the connector flattens its events, the stream should declare no envelope`)
)

func wrappersOf(p *catalog.Payload) []expr.Path {
	switch {
	case p.Envelope != catalog.Debezium:
		return nil
	case p.Values() == catalog.JSON || p.Keys() == catalog.JSON:
		return []expr.Path{nil, wrapper}
	}
	return []expr.Path{nil}
}

func (r *reader) enveloped() bool { return len(r.wrappers) > 0 }

func wrapperIf(wrapped bool) expr.Path {
	if wrapped {
		return wrapper
	}
	return nil
}

func imagePath(wrapped bool, of image) expr.Path {
	return append(slices.Clip(wrapperIf(wrapped)), expr.Member(imageNames[of]))
}

func (r *reader) envelopePaths() (inKey, inValue []expr.Path) {
	inKey = slices.Clone(wrapperFields)
	for _, at := range r.wrappers {
		inKey = slices.Concat(inKey, beneath(at, r.keyPaths), beneath(at, r.valuePaths))
		inValue = slices.Concat(inValue, beneath(at, envelopeFields),
			beneath(imagePath(at != nil, before), r.valuePaths), beneath(imagePath(at != nil, after), r.valuePaths))
	}
	return inKey, inValue
}

func beneath[Path ~[]Step, Step any](prefix Path, paths []Path) (longer []Path) {
	for _, path := range paths {
		longer = append(longer, slices.Concat(prefix, path))
	}
	return longer
}

func (r *reader) envelopeStart(wrapped bool) int {
	if wrapped {
		return len(envelopeFields) + 2*len(r.valuePaths)
	}
	return 0
}

func (r row) imageStart(of image) int {
	return r.envelopeStart(r.wrapped.value) + len(envelopeFields) + int(of-before)*len(r.valuePaths)
}

func (r row) keyStart() int {
	switch {
	case r.wrapped.key:
		return len(wrapperFields) + len(r.keyPaths) + len(r.valuePaths)
	case r.enveloped():
		return len(wrapperFields)
	}
	return 0
}

func (r row) keyIsWrapped() bool {
	if !r.enveloped() || r.Stream.Payload.Keys() != catalog.JSON {
		return false
	}
	schema := r.key.Field(0).Kind
	return (schema == expr.Object || schema == expr.Null) && r.key.Field(1).Kind != expr.Undefined
}

// openEnvelope finds the row that decides about a change, and the other one if it has two.
func (r row) openEnvelope() (current, other image, err error) {
	deleted := noImage
	if r.hasKeyFields() {
		deleted = keyColumns
	}
	if r.rec.Value == nil {
		r.rec.Op = record.OpDelete
		return deleted, noImage, nil
	}
	if err := r.scanValue(); err != nil {
		return noImage, noImage, err
	}
	if r.Stream.Payload.Values() == catalog.JSON {
		bare, wrapped := r.envelopeAt(false), r.envelopeAt(true)
		if r.wrapped.value = wrapped.exists(); r.wrapped.value && bare.exists() {
			return noImage, noImage, errNotEnvelope // readers could take either
		}
	}
	e := r.envelopeAt(r.wrapped.value)
	earlier, earlierIsRow := imageIn(e.before, before)
	later, laterIsRow := imageIn(e.after, after)
	if !earlierIsRow || !laterIsRow || e.op.Kind != expr.String {
		return noImage, noImage, errNotEnvelope
	}
	switch op := e.op.Text; {
	case later == after && (string(op) == "c" || string(op) == "r"):
		r.rec.Op, current, other = record.OpInsert, after, earlier
	case later == after && string(op) == "u":
		r.rec.Op, current, other = record.OpUpdate, after, earlier
	case earlier == before && string(op) == "d":
		r.rec.Op, current, other = record.OpDelete, before, later
	case string(op) == "d":
		r.rec.Op, current, other = record.OpDelete, deleted, later
	case earlier == noImage && later == noImage && r.rec.Key == nil && string(op) == "t":
		r.rec.Op, current = record.OpDelete, truncation
	default:
		err = errNotEnvelope
	}
	return current, other, err
}

type envelope struct{ op, before, after expr.Value }

func (r row) envelopeAt(wrapped bool) envelope {
	start := r.envelopeStart(wrapped)
	return envelope{r.value.Field(start), r.value.Field(start + 1), r.value.Field(start + 2)}
}

func (e envelope) exists() bool {
	return e.op.Kind != expr.Undefined || e.before.Kind != expr.Undefined || e.after.Kind != expr.Undefined
}

func imageIn(v expr.Value, name image) (_ image, isRowOrNothing bool) {
	if v.Kind == expr.Object {
		return name, true
	}
	return noImage, v.Kind == expr.Null || v.Kind == expr.Undefined
}

// maySupersede reports whether a change may replace a row that a reader has. A
// snapshot's read may, since snapshots are taken again.
func (r row) maySupersede() bool {
	return r.rec.Op != record.OpInsert || r.rec.Value == nil || r.Stream.Compacted || r.image == after && string(r.envelopeAt(r.wrapped.value).op.Text) == "r"
}

// inEnvelope moves the masks for one row to both of an envelope's, and nulls one that is hidden.
func inEnvelope(row edits, hidden image) edits {
	e := edits{masks: []payload.Mask{statement}}
	if row.only != nil {
		for _, name := range aboutTheChange {
			e.only = append(e.only, []string{name})
		}
	}
	for _, image := range []image{before, after} {
		name := imageNames[image]
		moved := row.beneath(name)
		if row.only != nil && len(row.only) == 0 {
			moved.only = [][]string{{name, ""}} // the row stays, with no column
		}
		if image == hidden {
			moved.masks = []payload.Mask{{Path: []string{name}, Kind: payload.Null}}
		}
		e.masks, e.only = append(e.masks, moved.masks...), append(e.only, moved.only...)
	}
	return e
}

// inWrapper moves masks beneath the JSON converter's wrapper.
func inWrapper(inner edits) edits {
	e := inner.beneath("payload")
	if inner.only != nil {
		e.only = append(e.only, []string{"schema"})
	}
	return e
}
