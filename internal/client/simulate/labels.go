package simulate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/smallfile"
)

const maxLabelsBytes = 16 << 20

// A window is a time in which something is known to have been wrong, with one object or with any.
type window struct {
	start, end int64
	object     string
}

func readWindows(ctx context.Context, path, series string) ([]window, error) {
	data, err := smallfile.Read(path, maxLabelsBytes)
	if err != nil {
		return nil, smallfile.Unreadable(path, err)
	}
	return parseWindows(ctx, data, path, series)
}

// doubtAbout says why some windows may not be those that were meant, such as a spreadsheet's count of days.
func doubtAbout(windows []window, results []result) string {
	if len(windows) == 0 {
		return "it has no window, so every result is a false alarm"
	}
	first, last := windows[0].start, windows[0].end
	for _, w := range windows {
		first, last = min(first, w.start), max(last, w.end)
	}
	year := (365 * 24 * time.Hour).Milliseconds()
	if !slices.ContainsFunc(results, func(r result) bool { return r.timed }) ||
		slices.ContainsFunc(results, func(r result) bool { return r.timed && r.time > first-year && r.time < last+year }) {
		return ""
	}
	day := func(at int64) string { return time.UnixMilli(at).UTC().Format(time.DateOnly) }
	return fmt.Sprintf("its windows lie from %s to %s, over a year from every result; a number is read as the seconds or milliseconds since 1970", day(first), day(last))
}

// parseWindows reads a table of start, end and perhaps object. It also reads pairs of times in JSON,
// which may be listed under the names of files, as the Numenta Anomaly Benchmark has them.
func parseWindows(ctx context.Context, data []byte, name, series string) (windows []window, err error) {
	var (
		pairs  [][2]string
		byFile map[string][][2]string
	)
	switch plain := bytes.TrimPrefix(data, []byte("\ufeff")); {
	case json.Unmarshal(plain, &pairs) == nil:
	case json.Unmarshal(plain, &byFile) == nil:
		found := 0
		for path, listed := range byFile {
			if filepath.Base(path) == filepath.Base(series) {
				pairs, found = listed, found+1
			}
		}
		if found != 1 {
			return nil, fmt.Errorf("it lists windows for %d files of the name %q, and not for one", found, filepath.Base(series))
		}
	default:
		return windowsInTable(ctx, data, name)
	}
	for i, pair := range pairs {
		w, err := newWindow(pair[0], pair[1], "")
		if windows = append(windows, w); err != nil {
			return nil, fmt.Errorf("window %d: %w", i+1, err)
		}
	}
	return windows, nil
}

func windowsInTable(ctx context.Context, data []byte, name string) (windows []window, _ error) {
	reader, err := rows.Open(ctx, bytes.NewReader(data), rows.Options{Name: name, Text: []string{"*"}})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for s := (&series{reader: reader}); ; {
		r, err := s.read()
		if errors.Is(err, io.EOF) {
			return windows, nil
		} else if err != nil {
			return nil, err
		}
		cells := map[string]string{}
		for column := range r.cells {
			cells[strings.ToLower(strings.TrimSpace(column))] = r.text(column)
		}
		w, err := newWindow(cmp.Or(cells["start"], cells["from"]), cmp.Or(cells["end"], cells["to"]), cells["object"])
		if windows = append(windows, w); err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
	}
}

func newWindow(start, end, object string) (w window, err error) {
	w.object = object
	if w.start, err = parseEdge("start", start); err == nil {
		w.end, err = parseEdge("end", end)
	}
	if err == nil && w.end < w.start {
		err = errors.New("the window ends before it starts")
	}
	return w, err
}

func parseEdge(column, text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, fmt.Errorf("a window needs the columns start and end, and this one has no %s", column)
	}
	at, ok := parseStamp(text)
	if !ok {
		at, ok = parseCount(text)
	}
	if !ok {
		return 0, fmt.Errorf("the %s %.64q is not a time that can be read in only one way\nhint: write 2024-03-01 14:30:00", column, text)
	}
	return at, nil
}

// A score says how well some results mark the windows.
type score struct {
	Of      string `json:"of"`
	Windows int    `json:"windows"`
	Found   int    `json:"found"`
	Results int    `json:"results"`
	// FalseAlarms are the results in no window.
	FalseAlarms int      `json:"false_alarms"`
	Precision   *float64 `json:"precision"`
	Recall      *float64 `json:"recall"`
	// MedianDelay is from a window's start to its first result.
	MedianDelay *string `json:"median_delay"`
}

func scoreOf(o *outcome, windows []window) score {
	s := score{Of: shortName(o.name), Windows: len(windows), Results: len(o.results), FalseAlarms: len(o.results)}
	// Under "" are all the results, in the order of time, and under an object's name its own.
	byObject := map[string][]int{}
	for i, r := range o.results {
		if r.timed {
			byObject[""] = append(byObject[""], i)
		}
		if r.timed && r.object != "" {
			byObject[r.object] = append(byObject[r.object], i)
		}
	}
	for _, places := range byObject {
		slices.SortFunc(places, func(a, b int) int { return cmp.Compare(o.results[a].time, o.results[b].time) })
	}
	var delays []int64
	inside, covered := make([]bool, len(o.results)), map[string]int{}
	for _, w := range slices.SortedFunc(slices.Values(windows), func(a, b window) int { return cmp.Compare(a.start, b.start) }) {
		places := byObject[w.object]
		i, _ := slices.BinarySearchFunc(places, w.start, func(place int, at int64) int { return cmp.Compare(o.results[place].time, at) })
		if i < len(places) && o.results[places[i]].time <= w.end {
			delays = append(delays, o.results[places[i]].time-w.start)
		}
		for i = max(i, covered[w.object]); i < len(places) && o.results[places[i]].time <= w.end; i++ {
			if !inside[places[i]] {
				inside[places[i]], s.FalseAlarms = true, s.FalseAlarms-1
			}
		}
		covered[w.object] = i
	}
	share := func(some, all int) *float64 {
		if all == 0 {
			return nil
		}
		return new(float64(some*1000/all) / 1000)
	}
	s.Found, s.Precision, s.Recall = len(delays), share(s.Results-s.FalseAlarms, s.Results), share(len(delays), s.Windows)
	if slices.Sort(delays); len(delays) > 0 {
		s.MedianDelay = new((time.Duration(delays[len(delays)/2]) * time.Millisecond).String())
	}
	return s
}

func (s *Simulator) printScores(all []*outcome, windows []window) (scores []score) {
	s.Out.Begin([]string{"of", "windows", "found", "results", "false_alarms", "precision", "recall", "median_delay"}, false)
	for _, o := range all {
		scores = append(scores, scoreOf(o, windows))
		encoded, _ := json.Marshal(scores[len(scores)-1]) // plain data cannot fail
		s.Out.Row(encoded, false)
	}
	if doubt := doubtAbout(windows, all[0].results); doubt != "" {
		s.Out.Note("warning: " + s.Labels + ": " + doubt)
	}
	return scores
}
