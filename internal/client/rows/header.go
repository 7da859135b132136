package rows

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record/plural"
)

// A sample is a table's first rows, as they look when cut at one delimiter.
type sample struct {
	delimiter string
	rows      []cellRow
	end       error // what cut the sample short, if anything did
	width     int   // the commonest, of rows with several cells; 0 if there are none
	agreeing  int   // how many rows have that width
}

// Excel reads a first line such as "sep=;" as the name of the delimiter.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^"])"?[,;\t]*$`)

// learnDelimiter samples the table with the delimiter that is stated, or else
// with the one that gives the most rows of one width.
func learnDelimiter(pass func() *lineReader, o Options) (sample, error) {
	candidates, skip := []string{",", ";", "\t", "|"}, max(o.HeaderLine-1, 0)
	lines := pass()
	if first, err := lines.nextFilled(); err == nil {
		if sep := sepLine.FindSubmatch(first); sep != nil {
			candidates, skip = []string{string(sep[1])}, max(skip, lines.number)
		}
	}
	if o.Delimiter != "" {
		candidates = []string{o.delimiter()}
	}
	var samples []sample
	for _, delimiter := range candidates {
		samples = append(samples, takeSample(cellReader{lines: pass(), delimiter: delimiter}, skip))
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return b.agreeing - a.agreeing })
	best := samples[0]
	if len(samples) == 1 || best.agreeing == 0 || samples[1].agreeing < best.agreeing {
		return best, nil
	}
	for _, s := range samples {
		if s.delimiter == "\t" && s.agreeing == best.agreeing && o.extension() == ".tsv" {
			return s, nil
		}
	}
	if len(best.rows) < 2 && errors.Is(best.end, errMoreToCome) {
		return sample{}, best.end
	}
	return sample{}, errorAt(best.rows[0].line, "the cells may be separated by %q or by %q\nhint: say which with --delimiter",
		best.delimiter, samples[1].delimiter)
}

func takeSample(r cellReader, skip int) sample {
	s := sample{delimiter: r.delimiter, end: r.lines.skip(skip)}
	widths := map[int]int{}
	for s.end == nil && len(s.rows) < sampleRows {
		var row cellRow
		if row, s.end = r.next(); s.end != nil {
			break
		}
		s.rows = append(s.rows, row)
		width := len(row.cells)
		if widths[width]++; width > 1 && widths[width] > s.agreeing {
			s.width, s.agreeing = width, widths[width]
		}
	}
	return s
}

func (r *lineReader) skip(lines int) error {
	for r.number < lines {
		if _, err := r.next(); err != nil {
			return err
		}
	}
	return nil
}

// header finds the row that names the columns, below any titles, and returns
// its place in the sample.
func (s sample) header(o Options) (int, error) {
	if o.HeaderLine > 0 {
		if s.rows[0].line != o.HeaderLine {
			return 0, errorAt(o.HeaderLine, "it is empty, so it cannot name the columns\nhint: check --header-line")
		}
		return 0, nil
	}
	at := max(slices.IndexFunc(s.rows, func(row cellRow) bool { return !s.isTitle(row) }), 0)
	header := s.rows[at]
	if at+1 == len(s.rows) && errors.Is(s.end, errMoreToCome) {
		return 0, s.end
	}
	if at > 0 && !s.standsApart(at) {
		return 0, errorAt(s.rows[0].line, "this may be a title, or the header of a single column whose cells hold %q\n"+
			"hint: pass --header-line %d if that line names the columns; otherwise pass another --delimiter", s.delimiter, header.line)
	}
	if cell := slices.IndexFunc(header.cells, looksNumeric); cell >= 0 {
		return 0, errorAt(header.line, "cell %d is a number, so this line may be data and not the names of the columns\n"+
			"hint: pass --no-header, with --columns to name them; or --header-line with the line that does name them", cell+1)
	}
	return at, nil
}

func (s sample) isTitle(row cellRow) bool {
	return row.used() == 1 || isComment(row) && len(row.cells) != s.width
}

func isComment(row cellRow) bool { return strings.HasPrefix(row.cells[0], "#") }

// standsApart reports whether more than their width shows that the rows above
// this one are no part of the table.
func (s sample) standsApart(at int) bool {
	above, header := s.rows[at-1], s.rows[at]
	return isComment(above) || header.line > above.line+1 || header.used() > 2 && s.agreeing > at ||
		at+1 < len(s.rows) && slices.ContainsFunc(s.rows[at+1].cells, looksNumeric)
}

// columnNames returns a name for each column, or "" for one that must stay empty.
func columnNames(header cellRow, below []cellRow, o Options) ([]string, error) {
	names := slices.Clone(header.cells[:header.used()])
	switch {
	case len(o.Columns) > 0:
		if len(o.Columns) < len(names) || len(o.Columns) > len(header.cells) {
			return nil, errorAt(header.line, "the row has %s, but --columns gives %s", plural.Of(len(header.cells), "cell"), plural.Of(len(o.Columns), "name"))
		}
		names = slices.Clone(o.Columns)
	case o.NoHeader:
		names = make([]string, len(header.cells))
		for i := range names {
			names[i] = fmt.Sprint("column_", i+1)
		}
	case strings.TrimSpace(names[0]) == "" && slices.ContainsFunc(below, func(row cellRow) bool { return strings.TrimSpace(row.cells[0]) != "" }):
		names[0] = "column_1" // pandas and R leave their row numbers unnamed
	}
	seen := map[string]int{}
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if earlier := seen[names[i]]; earlier > 0 && names[i] != "" {
			return nil, errorAt(header.line, "columns %d and %d are both named %q\nhint: rename one, or name them all with --columns a,b,c", earlier, i+1, names[i])
		}
		seen[names[i]] = i + 1
	}
	return names, nil
}

// isPadded reports whether a header has spaces beside every delimiter, as a
// table that was typed or aligned by hand does.
func isPadded(header cellRow) bool {
	cells := header.cells[:header.used()]
	for i := 1; i < len(cells); i++ {
		if !strings.HasSuffix(cells[i-1], " ") && !strings.HasPrefix(cells[i], " ") {
			return false
		}
	}
	return len(cells) > 1
}

// checkIsTable keeps prose from being taken for CSV when nothing said it was.
func (s sample) checkIsTable(o Options) error {
	if o.Format == CSV || formatByExtension[o.extension()] == CSV || o.forCSV() || len(s.rows) > 1 && s.agreeing*2 >= len(s.rows) && s.agreeing > 0 {
		return nil
	}
	if s.end != nil && !errors.Is(s.end, io.EOF) && len(s.rows) < 2 {
		return s.end
	}
	return errorAt(s.rows[0].line, "the input is neither JSON nor a header with rows of several columns\n"+
		"hint: pass --format lines to send each line as it is, or else --format csv or --format jsonl")
}
