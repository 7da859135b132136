package rows

import (
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

// The formats.
const (
	CSV       = "csv"
	JSONLines = "jsonl" // each line is sent as it is
	JSON      = "json"  // arrays of records, or values that span lines
	Lines     = "lines" // any bytes
)

// Options settle what cannot be learned from the input. Each but Name, Lenient, FindDates and Note
// is the flag of that name, and its zero value means "work it out".
type Options struct {
	Name     string `json:"-"` // the file's, for its extension
	Format   string `json:"format,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	Key      string `json:"key,omitempty"` // the column or field that holds the record's key

	// For CSV only.
	Delimiter  string   `json:"delimiter,omitempty"`   // one character, or "tab"
	Decimal    string   `json:"decimal,omitempty"`     // "point" or "comma"
	Dates      string   `json:"dates,omitempty"`       // "day-first" or "month-first"
	HeaderLine int      `json:"header_line,omitempty"` // the line that names the columns
	NoHeader   bool     `json:"no_header,omitempty"`   // no line does
	Columns    []string `json:"columns,omitempty"`     // names to use in place of the header's
	Text       []string `json:"text,omitempty"`        // columns that never hold numbers; "*" for all
	Null       []string `json:"null,omitempty"`        // cells that mean null, as an empty one does

	// Lenient passes on a line of JSON Lines that is not JSON, for a reader that reports it and goes on.
	Lenient bool `json:"-"`
	// FindDates rewrites dates that end in their year, as Dates does, wherever their column shows the order.
	FindDates bool `json:"-"`
	// Note, if set, is told of each guess that a person may want to overrule.
	Note func(string) `json:"-"`
}

// Check reports options that are wrong whatever the input.
func (o Options) Check() error {
	d := o.delimiter()
	switch {
	case !slices.Contains([]string{"", CSV, JSONLines, JSON, Lines}, o.Format):
		return fmt.Errorf("--format is csv, jsonl, json or lines, not %q", o.Format)
	case d != "" && (utf8.RuneCountInString(d) != 1 || !utf8.ValidString(d) || d == `"` || d != "\t" && unicode.IsControl([]rune(d)[0])):
		return fmt.Errorf(`--delimiter is one character other than a quote, or "tab", not %q`, o.Delimiter)
	case o.Decimal != "" && o.Decimal != "point" && o.Decimal != "comma":
		return fmt.Errorf("--decimal is point or comma, not %q", o.Decimal)
	case o.Dates != "" && o.Dates != dayFirst && o.Dates != monthFirst:
		return fmt.Errorf("--dates is day-first or month-first, not %q", o.Dates)
	case o.HeaderLine < 0:
		return errors.New("--header-line counts from 1")
	case o.HeaderLine > 0 && o.NoHeader:
		return errors.New("--header-line and --no-header contradict each other")
	case o.Format == Lines && o.Key != "":
		return errors.New("--key names a field, and with --format lines there are none")
	case o.Format != "" && o.Format != CSV && o.forCSV():
		return fmt.Errorf("--delimiter, --decimal, --dates, --header-line, --no-header, --columns, --text and --null are for CSV, not --format %s", o.Format)
	}
	if _, err := htmlindex.Get(o.Encoding); o.Encoding != "" && err != nil {
		return fmt.Errorf("--encoding %q is not known\nhint: use a name such as utf-8, utf-16le, windows-1252, iso-8859-2 or shift_jis", o.Encoding)
	}
	return nil
}

func (o Options) forCSV() bool {
	return o.Delimiter != "" || o.Decimal != "" || o.Dates != "" || o.HeaderLine != 0 || o.NoHeader || len(o.Columns)+len(o.Text)+len(o.Null) > 0
}

func (o Options) readsDates() bool { return o.FindDates || o.Dates != "" }

func (o Options) delimiter() string {
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		return "\t"
	}
	return o.Delimiter
}

func (o Options) notef(line int, format string, args ...any) {
	if o.Note != nil {
		o.Note(errorAt(line, format, args...).Error())
	}
}
