package rows

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The orders of a date that ends in its year.
const (
	dayFirst   = "day-first"
	monthFirst = "month-first"
)

// yearLast is 31/01/2024, 1/31/2024, 31.01.2024 or 31 Jan 2024, and perhaps a time.
var yearLast = regexp.MustCompile(`^(\d\d?)([./ -])(\d\d?|[A-Za-z]{3,9})[./ -](\d{4})((?:[ T]\d.*)?)$`)

// isoDate rewrites a cell's date as 2024-01-31, if it is one in that order.
func isoDate(cell, order string) (string, bool) {
	parts := yearLast.FindStringSubmatch(strings.TrimSpace(cell))
	if parts == nil {
		return "", false
	}
	day, _ := strconv.Atoi(parts[1])
	month, err := strconv.Atoi(parts[3])
	if err != nil { // a month by its name leaves no doubt
		short, _ := time.Parse("Jan", parts[3])
		long, _ := time.Parse("January", parts[3])
		if short.Year() != 0 && long.Year() != 0 {
			return "", false
		}
		month = int(max(short.Month(), long.Month()))
	} else if order == monthFirst {
		day, month = month, day
	}
	date := fmt.Sprintf("%s-%02d-%02d", parts[4], month, day)
	_, err = time.Parse(time.DateOnly, date)
	return date + parts[5], err == nil
}

// dateColumn holds what has been seen of a column that may hold such dates.
type dateColumn struct {
	notDayFirst, notMonthFirst bool
	doubtful                   int    // the first line that reads in two ways
	order                      string // once it is decided that they are dates
}

func (d *dateColumn) observe(cell string, line int) {
	if d.notDayFirst && d.notMonthFirst {
		return
	}
	one, isDayFirst := isoDate(cell, dayFirst)
	other, isMonthFirst := isoDate(cell, monthFirst)
	d.notDayFirst, d.notMonthFirst = d.notDayFirst || !isDayFirst, d.notMonthFirst || !isMonthFirst
	// Those who put the month first write no points.
	if isDayFirst && isMonthFirst && one != other && !strings.Contains(strings.TrimSpace(cell)[:3], ".") {
		d.doubtful = cmp.Or(d.doubtful, line)
	}
}

func (t *table) decideDates(c *column) {
	switch d := &c.dates; {
	case d.notDayFirst && d.notMonthFirst:
	case t.Dates != "":
		d.order = t.Dates
	case d.notDayFirst:
		d.order = monthFirst
	case d.notMonthFirst || d.doubtful == 0:
		d.order = dayFirst
	default:
		t.notef(d.doubtful, "column %q is taken as text, as it is not clear whether the day or the month comes first; pass --dates day-first or month-first", c.name)
	}
}
