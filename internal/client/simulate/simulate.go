// Package simulate is "weir simulate". It replays a file, or a history, through a model, a query or
// a policy. Nothing is stored at a gateway, and no action is taken.
//
// Whatever is replayed gives results. Those can be compared with another version's, scored against
// labelled windows (labels.go), kept as a test (keep.go) and drawn (report.go).
package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/client/query"
	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/model"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/policies"
)

// maxKeptBytes bounds the results that one replay holds, to compare or report them.
const maxKeptBytes = 256 << 20

// A Run says what to replay, and through what. Its JSON is part of a kept run.
type Run struct {
	// One of these is set. Each is a name, a path or a text, as its flag takes.
	Model  string `json:"model,omitempty"`
	Query  string `json:"query,omitempty"`
	Policy string `json:"policy,omitempty"`

	// File is "-" for standard input, and empty for the history at a gateway.
	File   string       `json:"file,omitempty"`
	Rows   rows.Options `json:"rows,omitzero"`
	Stream string       `json:"stream,omitempty"`
	Since  time.Time    `json:"since,omitzero"`
	Until  time.Time    `json:"until,omitzero"`

	// Config and Columns are for a model that is given by its kind.
	Config    model.Config      `json:"config,omitzero"`
	Columns   Columns           `json:"columns,omitzero"`
	Variables map[string]string `json:"variables,omitempty"`

	// User is the reader under a policy, whose facts come from State or, if Live, from the gateway.
	User  string `json:"user,omitempty"`
	State string `json:"state,omitempty"`
	Live  bool   `json:"live,omitempty"`
}

// A Simulator is what a Run needs, and what is to come of it.
type Simulator struct {
	Run
	// Against is another model, query or policy to compare with.
	Against string
	// Labels, Keep and Report are paths, or empty.
	Labels, Keep, Report string
	// Scores, unless it is nil, opens what is to get each row's score. It is called once the input is known to suit.
	Scores func() (io.Writer, error)

	Stdin      io.Reader
	Out        *query.Printer
	Gateway    func() (*api.Client, error)
	ReadQuery  func(path string) (string, error)
	LoadPolicy func(ctx context.Context, path string, r Run) (*policies.Engine, error)
}

// A result is an alert, a row of a query, or what a reader gets of a record.
type result struct {
	row json.RawMessage
	// identity is equal for the results that two versions have in common.
	identity string
	object   string
	time     int64
	timed    bool
}

// An outcome is what one replay has given.
type outcome struct {
	name    string
	columns []string
	results []result
	bytes   int
	plots   *plots // nil unless there is to be a report
	// out, if it is set, gets the results as they come. They are held only if that is needed.
	out   *query.Printer
	holds bool
}

func (o *outcome) begin(columns []string) {
	if o.columns = columns; o.out != nil {
		o.out.Begin(columns, false)
	}
}

func (o *outcome) add(r result) error {
	if o.holds {
		r.row = slices.Clone(r.row)
		if o.results, o.bytes = append(o.results, r), o.bytes+len(r.row)+len(r.identity)+128; o.bytes > maxKeptBytes {
			return fmt.Errorf("the results take more than %d MiB, which is the most that can be compared, scored, kept or reported\nhint: replay less", maxKeptBytes>>20)
		}
	}
	if o.out == nil {
		return nil
	}
	o.out.Row(r.row, false)
	return o.out.Err()
}

func (r *Run) subject() *string {
	switch {
	case r.Query != "":
		return &r.Query
	case r.Policy != "":
		return &r.Policy
	}
	return &r.Model
}

// replay runs one version.
func (s *Simulator) replay(ctx context.Context, subject string, prints bool) (*outcome, error) {
	o := &outcome{name: subject, holds: !prints || s.Keep != "" || s.Report != ""}
	if prints {
		o.out = s.Out
	}
	if s.Report != "" {
		o.plots = &plots{byName: map[string]*plot{}}
	}
	switch {
	case s.Query != "":
		return o, s.replayQuery(ctx, subject, o)
	case s.Policy != "":
		return o, s.replayPolicy(ctx, subject, o)
	}
	return o, s.replayModel(ctx, subject, o)
}

// Simulate prints the results; or with Against those that differ; or with Labels their score.
func (s *Simulator) Simulate(ctx context.Context) (err error) {
	var windows []window
	if s.Labels != "" {
		if windows, err = readWindows(ctx, s.Labels, s.File); err != nil {
			return fmt.Errorf("%s: %w", s.Labels, err)
		}
	}
	if s.Keep != "" && s.File == "" && s.Query == "" && s.Until.IsZero() {
		s.Until = time.Now().UTC().Truncate(time.Millisecond) // or the next events would fail the test
	}
	first, err := s.replay(ctx, *s.subject(), s.Against == "" && s.Labels == "")
	all := []*outcome{first}
	if s.Scores = nil; err == nil && s.Against != "" {
		var second *outcome
		second, err = s.replay(ctx, s.Against, false)
		all = append(all, second)
	}
	var scores []score
	switch {
	case err != nil:
	case s.Labels != "":
		scores = s.printScores(all, windows)
	case s.Against != "":
		s.printDifferences(all[0], all[1])
	}
	if err = errors.Join(err, s.Out.End()); err == nil && s.Keep != "" {
		err = s.keep(first)
	}
	if err == nil && s.Report != "" {
		err = s.report(all, windows, scores)
	}
	return err
}

// differences returns the results that each has more of than the other.
func differences(a, b *outcome) (onlyA, onlyB []result) {
	surplus := func(these, those []result) (more []result) {
		counts := map[string]int{}
		for _, r := range those {
			counts[r.identity]++
		}
		for _, r := range these {
			if counts[r.identity]--; counts[r.identity] < 0 {
				more = append(more, r)
			}
		}
		return more
	}
	return surplus(a.results, b.results), surplus(b.results, a.results)
}

func (s *Simulator) printDifferences(a, b *outcome) (count int) {
	onlyA, onlyB := differences(a, b)
	columns := append([]string{"@only_in"}, a.columns...)
	for _, name := range b.columns {
		if !slices.Contains(columns, name) {
			columns = append(columns, name)
		}
	}
	s.Out.Begin(columns, false)
	for i, only := range [][]result{onlyA, onlyB} {
		name, _ := json.Marshal(shortName([]*outcome{a, b}[i].name)) // a string cannot fail
		for _, r := range only {
			s.Out.Row(slices.Concat([]byte(`{"@only_in":`), name, []byte(","), r.row[1:]), false)
		}
	}
	s.Out.Flush()
	s.Out.Note(fmt.Sprintf("%s in both, %d only in %s, and %d only in %s", plural.Of(len(a.results)-len(onlyA), "result"), len(onlyA), shortName(a.name), len(onlyB), shortName(b.name)))
	return len(onlyA) + len(onlyB)
}

// shortName keeps the end, where two texts of a query tend to differ.
func shortName(subject string) string {
	const most = 40
	if runes := []rune(subject); len(runes) > most {
		return "…" + string(runes[len(runes)-most:])
	}
	return subject
}

// readFile calls read with the rows of the input file.
func (s *Simulator) readFile(ctx context.Context, read func(*rows.Reader) error) error {
	in, options := s.Stdin, s.Rows
	if options.Note = s.Out.Note; s.File != "-" {
		file, err := os.Open(s.File)
		if err != nil {
			return smallfile.Unreadable(s.File, err)
		}
		defer file.Close()
		in, options.Name = file, s.File
	}
	options.FindDates = true
	reader, err := rows.Open(ctx, in, options)
	if err == nil {
		defer reader.Close()
		err = read(reader)
	}
	if err != nil && s.File != "-" {
		return fmt.Errorf("%s: %w", s.File, err)
	}
	return err
}
