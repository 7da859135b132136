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

// A table is the layout of a CSV input.
type table struct {
	Options
	separator string
	padded    bool
	header    cellRow // or, with NoHeader, the first row
	columns   []column
	key       int // the key's column, or -1
}

func learnTable(pass func() *lineReader, o Options) (*table, error) {
	s, err := learnDelimiter(pass, o)
	if err != nil {
		return nil, err
	}
	t := &table{Options: o, separator: s.delimiter, key: -1}
	if len(s.rows) == 0 {
		switch {
		case !errors.Is(s.end, io.EOF):
			return nil, s.end
		case o.HeaderLine > 0:
			return nil, errorAt(o.HeaderLine, "the input ends before it\nhint: check --header-line")
		}
		t.header.line = 1 // at most a sep= line
		return t, nil
	}
	if err := s.checkIsTable(o); err != nil {
		return nil, err
	}
	at := 0
	if !o.NoHeader {
		if at, err = s.header(o); err != nil {
			return nil, err
		}
	}
	t.header, t.padded = s.rows[at], isPadded(s.rows[at])
	if err := t.nameColumns(s.rows[at+1:]); err != nil {
		return nil, err
	}
	if err := t.survey(t.rows(pass())); err != nil {
		return nil, err
	}
	if at > 0 {
		o.notef(t.header.line, "taken for the header, and what is above it for a title; --header-line overrules that")
	}
	return t, nil
}

func (t *table) nameColumns(below []cellRow) error {
	names, err := columnNames(t.header, below, t.Options)
	if err != nil {
		return err
	}
	for _, name := range append(slices.DeleteFunc(slices.Clone(t.Text), func(name string) bool { return name == "*" }), t.Key) {
		if name != "" && !slices.Contains(names, name) {
			return errorAt(t.header.line, "no column is named %q\nhint: the columns are %q", name, names[:min(len(names), 30)])
		}
	}
	for i, name := range names {
		c := column{name: name, label: append(appendString(nil, name), ':')}
		if slices.Contains(t.Text, name) || slices.Contains(t.Text, "*") {
			c.kind = text
		}
		if name == t.Key && name != "" {
			t.key = i
		}
		t.columns = append(t.columns, c)
	}
	return nil
}

var totalLabel = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum):?\s*$`)

// survey decides what each column holds. It stops at a bad row, which the next
// pass will reach and report.
func (t *table) survey(p *tableRows) error {
	var last cellRow
	for {
		row, err := p.nextCells()
		if errors.Is(err, io.EOF) && last.line > 0 && totalLabel.MatchString(last.cells[0]) {
			t.notef(last.line, "it looks like a row of totals, and is sent like any other")
		}
		if last = row; errors.Is(err, io.EOF) || errors.Is(err, errMoreToCome) || inInput(err) {
			break
		} else if err != nil {
			return err
		}
		for i := range t.columns {
			if c := &t.columns[i]; c.kind == undecided && !t.isNull(row.cells[i]) {
				if c.observe(row.cells[i], row.line); t.readsDates() {
					c.dates.observe(row.cells[i], row.line)
				}
			}
		}
	}
	if p.repeated > 0 {
		t.notef(p.repeated, "it repeats the header, and is left out")
	}
	habit := t.habit()
	for i := range t.columns {
		c := &t.columns[i]
		if c.kind != undecided || c.cells == 0 {
			continue
		}
		var err error
		if c.kind, err = t.decide(*c, habit); err != nil {
			return err
		}
		if c.kind == text && t.readsDates() {
			t.decideDates(c)
		}
		if c.kind == text && c.numbers*2 >= c.cells {
			t.notef(t.firstMisfit(*c), "column %q is sent as text, as this cell is not a plain number; see --null, --decimal and --text", c.name)
		}
	}
	return nil
}

func (t *table) isNull(cell string) bool {
	cell = strings.TrimSpace(cell)
	return cell == "" || slices.Contains(t.Null, cell)
}

// tableRows is the parser of the format CSV.
type tableRows struct {
	*table
	cells    cellReader
	repeated int // the first line that repeats the header
	buffer   []byte
}

func (t *table) rows(lines *lineReader) *tableRows {
	return &tableRows{table: t, cells: cellReader{lines, t.separator, t.padded}}
}

// nextCells returns the next row of data, with at least a cell for each column.
func (p *tableRows) nextCells() (cellRow, error) {
	if p.columns == nil {
		return cellRow{}, io.EOF
	}
	if err := p.cells.lines.skip(p.header.line - 1); err != nil {
		return cellRow{}, err
	}
	for {
		row, err := p.cells.next()
		switch {
		case err != nil:
			return cellRow{}, err
		case p.NoHeader, row.line != p.header.line && !p.repeatsHeader(row):
			return row, p.checkWidth(row)
		case p.repeated == 0 && row.line != p.header.line:
			p.repeated = row.line
		}
	}
}

// repeatsHeader recognizes the seam between files that were joined end to end.
func (t *table) repeatsHeader(row cellRow) bool {
	return len(t.columns) > 1 && slices.EqualFunc(row.cells, t.header.cells, func(a, b string) bool {
		return strings.TrimSpace(a) == strings.TrimSpace(b)
	})
}

func (t *table) checkWidth(row cellRow) error {
	const elsewhere = "pass --header-line if another line names the columns"
	counts := func() string {
		return fmt.Sprintf("the row has %s, but line %d has %d", plural.Of(len(row.cells), "cell"), t.header.line, max(len(t.columns), len(t.header.cells)))
	}
	switch {
	case len(row.cells) < len(t.columns):
		return errorAt(row.line, "%s\nhint: give the row a cell for each column, or remove it; or %s", counts(), elsewhere)
	case row.used() > len(t.header.cells):
		return errorAt(row.line, "%s\nhint: put quotes around a cell that holds %q; or %s", counts(), t.separator, elsewhere)
	}
	for i, cell := range row.cells {
		if (i >= len(t.columns) || t.columns[i].name == "") && strings.TrimSpace(cell) != "" {
			return errorAt(row.line, "cell %d is filled, but line %d gives its column no name\nhint: name every column with --columns a,b,c; or %s",
				i+1, t.header.line, elsewhere)
		}
	}
	return nil
}

func (p *tableRows) next() (Row, error) {
	row, err := p.nextCells()
	if err != nil {
		return Row{}, err
	}
	p.buffer = append(p.buffer[:0], '{')
	for i := range p.columns {
		c := &p.columns[i]
		if c.name == "" {
			continue
		}
		if len(p.buffer) > 1 {
			p.buffer = append(p.buffer, ',')
		}
		if p.buffer, err = p.appendCell(append(p.buffer, c.label...), c, row.cells[i], row.line); err != nil {
			return Row{}, err
		}
	}
	p.buffer = append(p.buffer, '}')
	result := Row{Line: row.line, Value: slices.Clone(p.buffer)}
	if p.key >= 0 {
		if p.isNull(row.cells[p.key]) {
			return Row{}, errorAt(row.line, "the key column %q is empty", p.Key)
		}
		result.Key = []byte(row.cells[p.key])
	}
	return result, nil
}

func (t *table) appendCell(dst []byte, c *column, cell string, line int) ([]byte, error) {
	switch {
	case t.isNull(cell):
		return append(dst, "null"...), nil
	case c.dates.order != "":
		date, ok := isoDate(cell, c.dates.order)
		if !ok {
			return nil, errorAt(line, "column %q holds %s dates, and this cell is not one\nhint: see --dates, --null and --text", c.name, c.dates.order)
		}
		return appendString(dst, date), nil
	case c.kind == text:
		return appendString(dst, cell), nil
	}
	if number, ok := c.kind.number(cell); ok {
		return append(dst, number...), nil
	}
	// Only a pipe gets here: the cell is unlike those that the survey saw.
	revised := *c
	revised.observe(cell, line)
	kind, err := t.decide(revised, t.habit())
	switch {
	case err != nil:
		return nil, err
	case kind != text || c.kind == undecided:
		*c, c.kind = revised, kind
		return t.appendCell(dst, c, cell, line)
	case !c.noted:
		c.noted = true
		t.notef(line, "column %q has held numbers, but this cell and others like it are sent as text; see --null and --text", c.name)
	}
	return appendString(dst, cell), nil
}
