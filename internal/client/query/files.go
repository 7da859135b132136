// Package query is the client's side of "weir query run": it runs a query over files, and prints results.
package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/plan/content"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
)

const (
	// turnRows is how many rows of one file are read before the next file's.
	turnRows = 4096
	// pipeSample is how many rows of a pipe its fields are inferred from. A file's are inferred from all.
	pipeSample = 1000
)

// A File stands for the stream of a name. Its path is "-" for standard input.
type File struct{ Name, Path, Content string }

// Files is a query over files, which needs no gateway.
type Files struct {
	Text      string
	Variables map[string]string
	Files     []File
	Rows      rows.Options
	Engine    engine.Config
	Stdin     io.Reader
}

type openFile struct {
	File
	reader *rows.Reader
	ahead  []rows.Row // read from a pipe for the sample
	err    error
	input  *engine.Input
	// seen is what the engine inferred the fields from, if it had to.
	seen *content.Sample
}

// Run prints the final result.
func (q Files) Run(ctx context.Context, out *Printer) error {
	q.Engine.Bounded, q.Rows.Lenient, q.Rows.FindDates = true, true, true
	x, err := engine.New(q.Engine)
	if err != nil {
		return err
	}
	defer x.Close()
	var files []*openFile
	for _, file := range q.Files {
		f, closeFile, err := q.open(ctx, file, out)
		if err != nil {
			return err
		}
		defer closeFile()
		if f.input, err = x.Attach(engine.Stream{Name: f.Name, Content: f.Content, Sample: f.sample}); err != nil {
			return err
		}
		files = append(files, f)
	}
	var row []byte
	running, err := x.Start(engine.Query{
		Text: q.Text, Variables: q.Variables, Final: true,
		Result: func(r engine.Result) {
			row = r.AppendJSON(row[:0])
			out.Row(row, false)
		},
		Rejected: func(r engine.Rejection) {
			out.Reject(&api.Rejection{Error: r.Why.Error(), Stream: r.Stream, Offset: r.Offset}, errors.Is(r.Why, engine.ErrLate))
		},
	})
	if err := failure(files); err != nil {
		return err
	}
	for _, f := range files {
		f.warnOfDoubts(q.Text, out)
	}
	if err != nil {
		return forFiles(err, files)
	}
	for _, doubt := range running.Doubts() {
		out.Warn(doubt)
	}
	if !running.Runs() {
		return out.Plan(running.Explain())
	}
	explained := running.Explain()
	for _, f := range files {
		if !f.input.Wanted() {
			out.Warn(fmt.Sprintf("the query reads nothing from %q; begin it with EXPLAIN to see why", f.Name))
		} else if f.isMatchedByRow(explained) {
			out.Note(fmt.Sprintf("%q declares no content, so a row is skipped if it lacks a wanted field or does not state its unit; see --content", f.Name))
		}
	}
	out.Begin(running.Columns(), false)
	for reading := true; reading && running.Err() == nil && out.Err() == nil; x.Flush() {
		reading = false
		for _, f := range files {
			reading = f.input.Wanted() && f.push() || reading
		}
		if err := failure(files); err != nil {
			return err
		}
	}
	if x.Finish(); running.Err() != nil {
		return fmt.Errorf("the query was stopped: %w", running.Err())
	}
	return out.End()
}

func (q Files) open(ctx context.Context, file File, out *Printer) (_ *openFile, closeFile func(), err error) {
	f, source, options, closeSource := &openFile{File: file}, q.Stdin, q.Rows, func() {}
	if file.Path != "-" {
		opened, err := os.Open(file.Path)
		if err != nil {
			return nil, nil, f.unreadable(err)
		}
		source, options.Name, closeSource = opened, file.Path, func() { opened.Close() }
	}
	options.Note = func(note string) { out.Note(file.Path + ": " + note) }
	if f.reader, err = rows.Open(ctx, source, options); err != nil {
		closeSource()
		return nil, nil, f.unreadable(err)
	}
	return f, func() {
		f.reader.Close()
		closeSource()
	}, nil
}

func (f *openFile) unreadable(err error) error {
	return smallfile.Unreadable(f.Path, err)
}

func failure(files []*openFile) error {
	for _, f := range files {
		if f.err != nil && !errors.Is(f.err, io.EOF) {
			return f.unreadable(f.err)
		}
	}
	return nil
}

func (f *openFile) sample(yield func([]byte) bool) {
	pipe := f.reader.Total() < 0
	f.seen = new(content.Sample)
	for f.err == nil && (!pipe || len(f.ahead) < pipeSample) {
		var row rows.Row
		if row, f.err = f.reader.Next(); f.err != nil {
			break
		}
		if pipe {
			f.ahead = append(f.ahead, row)
		}
		f.seen.Add(&record.Row{Record: record.Record{Value: row.Value, Offset: int64(row.Line)}, Op: record.OpInsert}, content.Origin{})
		if !yield(row.Value) {
			break
		}
	}
	if !pipe && failure([]*openFile{f}) == nil {
		f.err = nil
		f.reader.Rewind()
	}
}

// push gives the query some rows, and reports whether there were any. A row's @offset is its line.
func (f *openFile) push() (some bool) {
	for range turnRows {
		var row rows.Row
		if len(f.ahead) > 0 {
			row, f.ahead = f.ahead[0], f.ahead[1:]
		} else if f.err == nil {
			row, f.err = f.reader.Next()
		}
		if row.Value == nil {
			f.input.Idle()
			return some
		}
		if err := f.input.Push(engine.Event{Key: row.Key, Value: row.Value, Offset: int64(row.Line)}); err != nil {
			f.err = err
			return false
		}
		some = true
	}
	return some
}
