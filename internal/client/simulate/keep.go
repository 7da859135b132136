package simulate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/smallfile"
)

const keptFormat = 1

// A keptRun is a regression test. Its paths are relative to its own file. Its JSON is a stored format.
type keptRun struct {
	Format  int               `json:"weir_simulation"`
	Run     Run               `json:"run"`
	Results []json.RawMessage `json:"results"`
}

func (r *Run) movePaths(move func(string) string) {
	paths := []*string{&r.File, &r.Policy, &r.State}
	if queryPath.MatchString(r.Query) {
		paths = append(paths, &r.Query)
	}
	for _, path := range paths {
		if *path != "" {
			*path = move(*path)
		}
	}
}

// keep writes a result to a line, so that a change reads well in a diff.
func (s *Simulator) keep(o *outcome) error {
	run := s.Run
	run.movePaths(func(path string) string {
		from, _ := filepath.Abs(filepath.Dir(s.Keep)) // it fails only without a working folder
		to, _ := filepath.Abs(path)
		if relative, err := filepath.Rel(from, to); err == nil {
			return filepath.ToSlash(relative)
		}
		return to
	})
	encoded, _ := json.Marshal(run) // plain data cannot fail
	text := fmt.Appendf(nil, "{\"weir_simulation\": %d,\n\"run\": %s,\n\"results\": [", keptFormat, encoded)
	for i, r := range o.results {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), r.row...)
	}
	return os.WriteFile(s.Keep, append(text, "\n]}\n"...), 0o600)
}

func parseKept(data []byte) (kept keptRun, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&kept)
	switch {
	case kept.Format > keptFormat:
		return kept, errors.New("it was kept by a later release; upgrade Weir")
	case err != nil || kept.Format != keptFormat || *kept.Run.subject() == "":
		return kept, errors.Join(errors.New("it is not a run that --keep has written"), err)
	}
	for _, row := range kept.Results {
		if len(row) < len(`{"":0}`) || row[0] != '{' {
			return kept, errors.New("one of its results is not an object with members")
		}
	}
	return kept, kept.Run.Rows.Check()
}

// Check replays a run that was kept, prints the results that differ, and fails if there are any.
func (s *Simulator) Check(ctx context.Context, path string) error {
	data, err := smallfile.Read(path, 2*maxKeptBytes)
	if err != nil {
		return smallfile.Unreadable(path, err)
	}
	kept, err := parseKept(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.Run = kept.Run
	s.movePaths(func(relative string) string {
		if filepath.IsAbs(relative) {
			return relative
		}
		return filepath.Join(filepath.Dir(path), filepath.FromSlash(relative))
	})
	now, err := s.replay(ctx, *s.subject(), false)
	if err != nil {
		return err
	}
	then := &outcome{name: "the kept run"}
	for _, row := range kept.Results {
		then.results = append(then.results, result{row: row})
	}
	now.name = "this run"
	for _, o := range []*outcome{now, then} {
		for i := range o.results {
			var compact bytes.Buffer
			_ = json.Compact(&compact, o.results[i].row) // it has been read, or written, as JSON
			o.results[i].row, o.results[i].identity = compact.Bytes(), withSortedMembers(compact.Bytes())
		}
	}
	differing := s.printDifferences(now, then)
	if err := s.Out.End(); err != nil || differing == 0 {
		return err
	}
	return fmt.Errorf("the run differs from %s in %s\nhint: if that is intended, keep the run again", path, plural.Of(differing, "result"))
}

// withSortedMembers lets a formatter reorder a kept run without failing it.
func withSortedMembers(row []byte) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(row))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return string(row)
	}
	sorted, _ := json.Marshal(value) // it has just been decoded
	return string(sorted)
}
