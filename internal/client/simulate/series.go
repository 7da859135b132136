package simulate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/expr/typed"
)

const (
	// sampleRows are looked at to choose the columns.
	sampleRows = 100
	// Below this a count since 1970 is of seconds, up to the year 5138, and from it on of milliseconds, from 1973.
	leastMillis = 1e11
	mostMillis  = 1e14
)

// Columns names those of the time, the value and the object. The first two are found if they are empty.
type Columns struct {
	Time  string `json:"time,omitempty"`
	Value string `json:"value,omitempty"`
	By    string `json:"by,omitempty"`
}

// A point is a row of a series. Its value is NaN if it has none.
type point struct {
	line          int // or offset
	partition     int32
	stamp, object string
	time          int64 // in Unix milliseconds
	value         float64
	doubtful      bool // its time is a count, and small for one of seconds
}

type row struct {
	line  int
	cells map[string]json.RawMessage
}

// text is empty for a cell that is missing or null.
func (r row) text(column string) string { return cellText(r.cells[column]) }

func cellText(cell json.RawMessage) (text string) {
	if json.Unmarshal(cell, &text) != nil {
		return string(cell)
	}
	return text
}

type series struct {
	Columns
	reader *rows.Reader
	ahead  []row
}

// openSeries checks the whole of a regular file, so that a bad row stops a run before it begins.
func openSeries(reader *rows.Reader, asked Columns, note func(string)) (*series, error) {
	s := &series{reader: reader}
	for len(s.ahead) < sampleRows {
		r, err := s.read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		s.ahead = append(s.ahead, r)
	}
	if err := s.choose(asked, note); err != nil || reader.Total() < 0 {
		return s, err
	}
	for {
		if _, err := s.next(); errors.Is(err, io.EOF) {
			reader.Rewind()
			return s, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *series) read() (r row, err error) {
	read, err := s.reader.Next()
	if r.line = read.Line; err == nil && json.Unmarshal(read.Value, &r.cells) != nil {
		err = fmt.Errorf("line %d: it has no named fields\nhint: a series is CSV with a header, or JSON objects", r.line)
	}
	return r, err
}

func (s *series) choose(asked Columns, note func(string)) (err error) {
	if len(s.ahead) == 0 {
		return errors.New("it has no rows")
	}
	if asked.By != "" {
		if s.By, err = s.column("--by", asked.By, nil, nil); err != nil {
			return err
		}
	}
	if s.Time, err = s.column("--time", asked.Time, []string{"timestamp", "time"}, func(cell string) bool { _, ok := parseStamp(cell); return ok }); err != nil {
		return err
	}
	if s.Value, err = s.column("--value", asked.Value, []string{"value"}, func(cell string) bool { v, ok := parseValue(cell); return ok && !math.IsNaN(v) }); err != nil {
		return err
	}
	if asked.Time == "" && s.Time != "timestamp" || asked.Value == "" && s.Value != "value" {
		note(fmt.Sprintf("the time is taken from %.60q, and the value from %.60q", s.Time, s.Value))
	}
	return nil
}

// column finds the one that was asked for, or else that has a usual name, or else the only one with a cell that suits.
func (s *series) column(flag, asked string, usual []string, suits func(cell string) bool) (string, error) {
	fits := map[string]bool{}
	for _, r := range s.ahead {
		for name := range r.cells {
			fits[name] = fits[name] || suits != nil && suits(strings.TrimSpace(r.text(name)))
		}
	}
	names := slices.Sorted(maps.Keys(fits))
	only := func(holds func(name string) bool) (string, bool) {
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return name != "" && (name == s.By || name == s.Time) || !holds(name)
		})
		return strings.Join(found, ""), len(found) == 1
	}
	if asked != "" {
		if usual = []string{asked}; slices.Contains(names, asked) {
			return asked, nil
		}
	}
	for _, wanted := range usual {
		if name, ok := only(func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), wanted) }); ok {
			return name, nil
		}
	}
	if asked != "" {
		return "", fmt.Errorf("%s names %.60q, and there is no such column\nhint: there are %.60q", flag, asked, names[:min(len(names), 20)])
	}
	if name, ok := only(func(name string) bool { return fits[name] }); ok {
		return name, nil
	}
	return "", fmt.Errorf("it is not clear which column holds the %s\nhint: name one of %.60q with %s", flag[2:], names[:min(len(names), 20)], flag)
}

func (s *series) next() (p point, err error) {
	var r row
	if len(s.ahead) > 0 {
		r, s.ahead = s.ahead[0], s.ahead[1:]
	} else if r, err = s.read(); err != nil {
		return p, err
	}
	p = point{line: r.line, stamp: strings.TrimSpace(r.text(s.Time))}
	if s.By != "" {
		p.object = r.text(s.By)
	}
	var ok bool
	if p.time, ok = parseStamp(p.stamp); !ok {
		p.time, ok = parseCount(p.stamp)
		p.doubtful = p.time < leastMillis
	}
	if !ok {
		return p, fmt.Errorf("line %d: %.60q holds no time, or one that can be read in two ways\n"+
			"hint: pass --dates for 01/03/2024; or write 2024-03-01 14:30:00, or the seconds or milliseconds since 1970", r.line, s.Time)
	}
	if p.value, ok = parseValue(r.text(s.Value)); !ok {
		return p, fmt.Errorf("line %d: %.60q holds no number\nhint: leave the cell empty, or give its text to --null", r.line, s.Value)
	}
	return p, nil
}

// dayFirst is the start of "4 Jul 2013" or "04-Jul-2013".
var dayFirst = regexp.MustCompile(`^(\d\d?)[ -]([A-Za-z]+)[ -]`)

func parseStamp(text string) (millis int64, ok bool) {
	at, ok := typed.Parse(&typed.Type{Kind: typed.Timestamp}, []byte(dayFirst.ReplaceAllString(text, "$2 $1 ")))
	return at.N, ok
}

func parseCount(text string) (millis int64, ok bool) {
	n, ok := parseValue(text)
	if n < leastMillis {
		n *= 1000
	}
	return int64(n), ok && n >= 0 && n < mostMillis
}

func parseValue(text string) (float64, bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "nan", "inf", "-inf", "null", "na", "n/a", "#n/a":
		return math.NaN(), true
	}
	v, ok := typed.Parse(&typed.Type{Kind: typed.Double}, []byte(text))
	return v.Double(), ok
}
