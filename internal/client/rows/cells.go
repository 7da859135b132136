package rows

import (
	"errors"
	"io"
	"strings"
)

// A cellReader cuts lines into rows of cells. encoding/csv bounds no row's
// size, and either refuses 5" in a bare cell or lets a stray opening quote
// swallow the rest of the file.
type cellReader struct {
	lines     *lineReader
	delimiter string
	trim      bool // spaces around bare cells are padding
}

type cellRow struct {
	line  int
	cells []string
}

// used is the row's width without its trailing empty cells.
func (r cellRow) used() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// next returns the next row that is not blank.
func (r cellReader) next() (cellRow, error) {
	for {
		if row, err := r.read(); err != nil || row.used() > 0 {
			return row, err
		}
	}
}

func (r cellReader) read() (cellRow, error) {
	line, err := r.lines.next()
	if err != nil {
		return cellRow{}, err
	}
	rest, size := string(line), len(line)
	row := cellRow{r.lines.number, make([]string, 0, min(1+strings.Count(rest, r.delimiter), maxColumns))}
	for more := true; more; {
		var cell string
		if opened, quoted := strings.CutPrefix(r.unpadded(rest), `"`); quoted {
			if cell, rest, err = r.quoted(opened, &size); err != nil {
				return cellRow{}, err
			}
			if rest, more = strings.CutPrefix(r.unpadded(rest), r.delimiter); !more && rest != "" {
				return cellRow{}, errorAt(row.line, "cell %d goes on after its closing quote\n"+
					`hint: write a quote inside a quoted cell as "", and check --delimiter`, len(row.cells)+1)
			}
		} else if cell, rest, more = strings.Cut(rest, r.delimiter); r.trim {
			cell = strings.TrimSpace(cell)
		}
		if row.cells = append(row.cells, cell); len(row.cells) > maxColumns {
			return cellRow{}, errorAt(row.line, "the row has more than the limit of %d cells", maxColumns)
		}
	}
	return row, nil
}

func (r cellReader) unpadded(text string) string {
	if r.delimiter == " " {
		return text
	}
	return strings.TrimLeft(text, " ")
}

// quoted reads up to the closing quote, over as many lines as it takes, and
// adds their length to size.
func (r cellReader) quoted(text string, size *int) (cell, rest string, err error) {
	var content strings.Builder
	for opened := r.lines.number; ; {
		before, after, found := strings.Cut(text, `"`)
		content.WriteString(before)
		if found {
			if text, found = strings.CutPrefix(after, `"`); !found {
				return content.String(), after, nil
			}
			content.WriteByte('"')
			continue
		}
		line, err := r.lines.next()
		switch *size += len(line) + 1; {
		case errors.Is(err, io.EOF):
			return "", "", errorAt(opened, "a quote opens here and is never closed")
		case err != nil:
			return "", "", err
		case *size > MaxBytes:
			return "", "", tooLong(opened, "a quote opens here and is never closed, or the row")
		}
		content.WriteByte('\n')
		text = string(line)
	}
}
