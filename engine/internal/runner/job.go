package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weirproxy/weir/engine/internal/checkpoint"
	"github.com/weirproxy/weir/engine/internal/executor"
	"github.com/weirproxy/weir/engine/internal/result"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/record"
)

var errLargeResult = fmt.Errorf("the result takes more than %d MiB", maxResultBytes>>20)

// A job is a stored query in its shard. It is its executor's output.
type job struct {
	meter
	query *catalog.Query // the newest in the catalog
	team  *team          // nil while it is stopped

	version  *checkpoint.Version // the one that runs; nil before its first start
	progress checkpoint.Job
	// As of the last commit.
	savedVersion *checkpoint.Version
	saved        checkpoint.Job
	savedTeam    *team

	variables             typed.Variables
	replaced              *replacedTable
	afresh                bool // its store owes nothing to the stored state
	stateless             bool
	changes               *result.Changes // nil if its rows never change
	results, errors, late []result.Record
}

// Row implements executor.Output.
func (j *job) Row(row []typed.Value, retract bool) {
	if j.query.Action != nil {
		j.intend(row)
		return
	}
	if at := j.cohort.feed.Current; j.version.Quiet != nil && at.Row != nil && j.version.IsQuiet(at.Stream.ID, at.Partition, at.Row.Offset) {
		return
	}
	if j.changes != nil {
		before := j.changes.Size()
		if !j.overflowed {
			j.changes.Add(row, retract)
		}
		j.gave(j.changes.Size() - before)
		return
	}
	r := result.Record{Op: record.OpInsert, Value: result.AppendObject(nil, j.Fields, row)}
	if j.query.Sink {
		j.passOn(&r)
	}
	// A result of several events would give away which of them came last.
	if at := j.cohort.feed.Current; (j.query.Traces || j.query.Sink) && j.stateless && at.Row != nil {
		r.Trace = at.Row.Headers.Trace()
	}
	j.give(r)
}

// passOn makes a sink's record the same change as the result that it came from. Keys are
// set apart by their stream.
func (j *job) passOn(r *result.Record) {
	at := j.cohort.feed.Current
	if r.Op = at.Row.Op; at.Row.Key != nil {
		r.Key = fmt.Appendf(nil, "%s/%s", at.Stream.Stream, at.Row.Key)
	}
	if r.Op == record.OpDelete {
		r.Value = nil
	}
	if j.query.Webhook != "" {
		r.Value = webhookItem(at, r)
	}
}

func (j *job) give(r result.Record) {
	if len(r.Key)+len(r.Value) > maxResultBytes {
		j.Reject(nil, nil, errLargeResult)
	} else if j.gave(len(r.Key) + len(r.Value) + len(r.Trace.Encoded) + 128) {
		r.Label, j.progress.Results = j.cohort.labelFor(j.stateless), j.progress.Results+1
		j.results = append(j.results, r)
	}
}

// A rejection is a record of a query's error stream, or of its stream of late events.
type rejection struct {
	Query     string          `json:"query,omitempty"`
	Error     string          `json:"error"`
	Hint      string          `json:"hint,omitempty"`
	Stream    string          `json:"stream,omitempty"`
	Partition *int32          `json:"partition,omitempty"`
	Offset    *int64          `json:"offset,omitempty"`
	Row       json.RawMessage `json:"row,omitempty"`
	Value     string          `json:"value,omitempty"`
}

func (c *cohort) rejection(query string, fields []typed.Field, row []typed.Value, why error) []byte {
	r := rejection{Query: query}
	if r.Error, r.Hint, _ = strings.Cut(why.Error(), "\nhint: "); row != nil {
		if r.Row = result.AppendObject(nil, fields, row); len(r.Row) > maxQuotedBytes {
			r.Row = nil
		}
	}
	if at := c.feed.Current; at.Row != nil {
		r.Stream, r.Partition, r.Offset = at.Stream.Stream, &at.Partition, &at.Row.Offset
		if len(at.Row.Value) <= maxQuotedBytes && utf8.Valid(at.Row.Value) {
			r.Value = string(at.Row.Value)
		}
	}
	encoded, _ := json.Marshal(r) // the row is valid JSON, and the rest plain data
	return encoded
}

// Reject implements executor.Output.
func (j *job) Reject(fields []typed.Field, row []typed.Value, why error) {
	count, records := &j.progress.Errors, &j.errors
	if errors.Is(why, executor.ErrLate) {
		count, records = &j.progress.Late, &j.late
	}
	if *count++; records == &j.late && j.query.Late.Name == "" {
		return
	}
	if value := j.cohort.rejection(j.query.Name, fields, row, why); j.gave(len(value) + 128) {
		*records = append(*records, result.Record{Op: record.OpInsert, Value: value, Label: j.cohort.labelFor(j.stateless)})
	}
}

// takeChanges turns the changes so far into results.
func (j *job) takeChanges() {
	if j.changes != nil {
		j.gave(-j.changes.Size())
		j.changes.Take(j.give)
	}
}

func (j *job) forgetOutput() {
	j.results, j.errors, j.late = nil, nil, nil
	j.sent()
}
