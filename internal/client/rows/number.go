package rows

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// A kind is how the cells of a column are read.
type kind int

const (
	undecided kind = iota
	text
	plain        // 1234.5
	decimalPoint // 1,234.5
	decimalComma // 1.234,5
)

// A column holds what has been seen of one column's cells.
type column struct {
	name  string
	label []byte // the name as JSON, and a colon
	kind  kind
	noted bool
	dates dateColumn

	cells, numbers int                   // that are not null; that are numbers of some kind
	misfit         [decimalComma + 1]int // by kind, the first line that is not such a number
	point, comma   int                   // the first lines that hold one
}

func (c *column) observe(cell string, line int) {
	c.cells++
	_, isPlain := plain.number(cell)
	marked, numeric := strings.ContainsAny(cell, ".,"), false
	for k := plain; k <= decimalComma; k++ {
		fits := isPlain
		if marked && (k == decimalComma || k == decimalPoint && !isPlain) {
			_, fits = k.number(cell)
		}
		if numeric = numeric || fits; !fits {
			c.misfit[k] = cmp.Or(c.misfit[k], line)
		}
	}
	if numeric || isAmount(cell) {
		c.numbers++
	}
	if c.point == 0 && strings.Contains(cell, ".") {
		c.point = line
	}
	if c.comma == 0 && strings.Contains(cell, ",") {
		c.comma = line
	}
}

func (c column) fits(k kind) bool { return c.misfit[k] == 0 }

func (t *table) statedKind() kind {
	return map[string]kind{"point": decimalPoint, "comma": decimalComma}[t.Decimal]
}

// firstMisfit is the line that kept a column from holding numbers.
func (t *table) firstMisfit(c column) int {
	if stated := t.statedKind(); stated != undecided {
		return c.misfit[stated]
	}
	return max(c.misfit[plain], c.misfit[decimalPoint], c.misfit[decimalComma])
}

// habit is the decimal mark that the table's unambiguous columns agree on.
func (t *table) habit() kind {
	var point, comma bool
	for _, c := range t.columns {
		point = point || c.fits(decimalPoint) && !c.fits(decimalComma) && c.point > 0
		comma = comma || c.fits(decimalComma) && !c.fits(decimalPoint) && c.comma > 0
	}
	switch {
	case point == comma:
		return undecided
	case point:
		return decimalPoint
	}
	return decimalComma
}

// decide says how to read a column. 1,234 and 1.234 are each two numbers, and
// "1,5" in a file of commas may be a list, so it asks rather than guess.
func (t *table) decide(c column, habit kind) (kind, error) {
	stated, line := t.statedKind(), c.comma
	switch {
	case stated != undecided && c.fits(stated):
		return stated, nil
	case stated != undecided:
		return text, nil
	case c.fits(plain):
		european := habit == decimalComma || habit == undecided && t.separator == ";"
		if c.point == 0 || !c.fits(decimalComma) || !european {
			return plain, nil
		}
		line = c.point
	case c.comma == 0, !c.fits(decimalPoint) && !c.fits(decimalComma):
		return text, nil
	case c.fits(decimalComma) && t.separator != "," && (!c.fits(decimalPoint) || habit == decimalComma):
		return decimalComma, nil
	case c.point > 0 && !c.fits(decimalComma): // both marks are in use, and in one order only
		return decimalPoint, nil
	case c.point > 0 && !c.fits(decimalPoint):
		return decimalComma, nil
	}
	return undecided, errorAt(line, "in column %q, it is not clear whether a comma or a point marks decimals or thousands\n"+
		"hint: pass --decimal comma for 1.234,5 or --decimal point for 1,234.5; or --text %[1]q to send the column as it is", c.name)
}

func looksNumeric(cell string) bool {
	_, point := decimalPoint.number(cell)
	_, comma := decimalComma.number(cell)
	return point || comma
}

var (
	groupedByCommas = regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{3})+$`)
	groupedByPoints = regexp.MustCompile(`^-?[1-9]\d{0,2}(\.\d{3})+$`)
	// No-break spaces and apostrophes between thousands can mean nothing else.
	groupedByGaps = regexp.MustCompile(`^-?[1-9]\d{0,2}([\x{a0}\x{202f}'’]\d{3})+([.,]\d+)?$`)
	gaps          = strings.NewReplacer("\u00a0", "", "\u202f", "", "'", "", "’", "")
	amount        = regexp.MustCompile(`^-?(\p{Sc} ?-?\d[\d.,]*|\d[\d.,]*[ \x{a0}]?[\p{Sc}%]|\d{1,3}( \d{3})+[.,]\d+|\.\d+)$`)
)

// isAmount recognizes what a person would call a number but is sent as text, such as $5 or 12%.
func isAmount(cell string) bool { return len(cell) < 32 && amount.MatchString(strings.TrimSpace(cell)) }

// number returns the cell as a JSON number with the same digits, if it is a
// number of this kind and nothing is lost.
func (k kind) number(cell string) (string, bool) {
	cell = strings.TrimSpace(cell)
	if k < plain || cell == "" || cell[0] != '-' && (cell[0] < '0' || cell[0] > '9') {
		return "", false
	}
	if strings.ContainsAny(cell, "\u00a0\u202f'’") && groupedByGaps.MatchString(cell) {
		cell = gaps.Replace(cell)
	}
	if k != plain {
		mark, group, grouped := ".", ",", groupedByCommas
		if k == decimalComma {
			mark, group, grouped = ",", ".", groupedByPoints
		}
		whole, fraction, marked := strings.Cut(cell, mark)
		if strings.Contains(whole, group) {
			if !grouped.MatchString(whole) {
				return "", false
			}
			whole = strings.ReplaceAll(whole, group, "")
		}
		if cell = whole; marked {
			cell += "." + fraction
		}
	}
	return cell, lossless(cell)
}

// lossless reports whether number is JSON that a reader with 64-bit floats, as
// most are, gets back with every digit.
func lossless(number string) bool {
	mantissa, exponent, scaled := strings.TrimPrefix(number, "-"), "", false
	if at := strings.IndexAny(mantissa, "eE"); at >= 0 {
		mantissa, exponent, scaled = mantissa[:at], mantissa[at+1:], true
	}
	whole, fraction, marked := strings.Cut(mantissa, ".")
	if !allDigits(whole) || len(whole) > 1 && whole[0] == '0' || marked && !allDigits(fraction) {
		return false
	}
	if !scaled && len(whole)+len(fraction) <= 15 {
		return true
	}
	// Programs write 1e+05 or 1.0e5. A bare 1e5 is more often a name.
	signed := strings.HasPrefix(exponent, "+") || strings.HasPrefix(exponent, "-")
	if usual := signed && allDigits(exponent[1:]) || marked && allDigits(exponent); scaled && !usual {
		return false
	}
	value, err := strconv.ParseFloat(strings.TrimPrefix(number, "-"), 64)
	digits := strings.Trim(whole+fraction, "0")
	if err != nil || len(digits) > 17 || !marked && !scaled && value >= 1<<53 {
		return false
	}
	again, _, _ := strings.Cut(strconv.FormatFloat(value, 'e', max(len(digits)-1, 0), 64), "e")
	return digits == "" || strings.Replace(again, ".", "", 1) == digits
}

func allDigits(s string) bool {
	for _, b := range []byte(s) {
		if b < '0' || b > '9' {
			return false
		}
	}
	return s != ""
}
