// Package calendar reads moments, lengths of time and weekly hours as people type them.
// What could mean two things, it refuses.
package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
)

// maxText is far above any real spelling.
const maxText = 200

var (
	ahead = regexp.MustCompile(`(?i)^in `)
	ago   = regexp.MustCompile(`(?i) ago$`)

	zoneSuffix  = regexp.MustCompile(`(?i)(?:[ ]([a-z_]+/[a-z0-9_/+-]+|utc|gmt)|(?:\d|[ap]m)[ ]?(z|[+-]\d\d(?::?\d\d)?))$`)
	clockSuffix = regexp.MustCompile(`(?i)(?:\dt|,? (?:at )?)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?|\d\d? ?[ap]m)$`)
	yearLast    = regexp.MustCompile(`^(\d\d?)([./-])(\d\d?)[./-](\d{4})$`)
	ordinal     = regexp.MustCompile(`(?i)(\d)(st|nd|rd|th)\b`)

	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006",
	}
	clockLayouts = []string{"15:04", "15:04:05", "3:04pm", "3:04:05pm", "3pm", "15"}
)

// Future reads a moment, or a span from now such as "8h" or "in 30 days". A moment
// that names no zone is in the given one; a date alone is its first moment.
func Future(text string, now time.Time, zone *time.Location) (time.Time, error) {
	return relative(text, ahead, 1, now, zone)
}

// Past is Future for spans before now, such as "2h" or "3 days ago".
func Past(text string, now time.Time, zone *time.Location) (time.Time, error) {
	return relative(text, ago, -1, now, zone)
}

func relative(text string, word *regexp.Regexp, sign time.Duration, now time.Time, zone *time.Location) (time.Time, error) {
	if strings.EqualFold(tidy(text), "now") {
		return now, nil
	}
	if span, err := Span(word.ReplaceAllString(tidy(text), "")); !errors.Is(err, errNoSpan) {
		return now.Add(sign * span), err
	}
	return Moment(text, zone)
}

func tidy(text string) string { return strings.Join(strings.Fields(text), " ") }

// Moment reads a date with an optional time and zone. If it names no zone and the
// given one is nil, it is refused.
func Moment(text string, zone *time.Location) (time.Time, error) {
	t, err := readMoment(tidy(text), zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot read %.60q as a moment: %w", text, err)
	}
	return t, nil
}

var errSpelling = errors.New("no such date or time\nhint: write it as in 2030-01-31, \"2030-01-31 17:00 Europe/Berlin\" or 2030-01-31T16:00:00Z")

func readMoment(text string, zone *time.Location) (_ time.Time, err error) {
	if len(text) > maxText {
		return time.Time{}, errSpelling
	}
	if text, zone, err = cutZone(text, zone); err != nil {
		return time.Time{}, err
	}
	var clock time.Duration
	if m := clockSuffix.FindStringSubmatchIndex(text); m != nil {
		var ok bool
		if clock, ok = readClock(text[m[2]:m[3]]); !ok {
			return time.Time{}, errSpelling
		}
		text = strings.TrimRight(strings.TrimSuffix(text[:m[2]], "at "), "Tt, ")
	}
	day, err := readDate(text)
	switch {
	case err != nil:
		return time.Time{}, err
	case zone == nil:
		return time.Time{}, errors.New("it names no time zone\nhint: add one, as in \"2030-01-31 17:00 Europe/Berlin\" or 2030-01-31T16:00:00Z")
	}
	return onClocksOf(zone, day.Add(clock))
}

func cutZone(text string, fallback *time.Location) (rest string, zone *time.Location, err error) {
	m := zoneSuffix.FindStringSubmatchIndex(text)
	switch {
	case m == nil:
		return text, fallback, nil
	case m[2] >= 0:
		zone, err = Zone(text[m[2]:m[3]])
		return text[:m[0]], zone, err
	}
	rest = strings.TrimSpace(text[:m[4]])
	if !clockSuffix.MatchString(rest) { // the end of 2030-01-31 is no offset
		return text, fallback, nil
	}
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, strings.ToUpper(text[m[4]:])); err == nil {
			_, offset := t.Zone()
			return rest, time.FixedZone("", offset), nil
		}
	}
	return "", nil, errSpelling
}

// Zone is catalog.Zone, but takes UTC in any case, and GMT for it.
func Zone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") {
		return time.UTC, nil
	}
	return catalog.Zone(name)
}

// readClock returns the time since midnight, which is 24 hours for "24:00".
func readClock(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if text == "24:00" || text == "24" {
		return 24 * time.Hour, true
	}
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), true
		}
	}
	return 0, false
}

func readDate(text string) (time.Time, error) {
	if m := yearLast.FindStringSubmatch(text); m != nil {
		dayFirst, errDayFirst := time.Parse("2 1 2006", m[1]+" "+m[3]+" "+m[4])
		monthFirst, errMonthFirst := time.Parse("1 2 2006", m[1]+" "+m[3]+" "+m[4])
		switch {
		case errDayFirst == nil && (errMonthFirst != nil || m[2] == "." || dayFirst.Equal(monthFirst)):
			return dayFirst, nil
		case errDayFirst == nil:
			return time.Time{}, fmt.Errorf("it could be %s or %s\nhint: write %s or %s",
				dayFirst.Format("2 January"), monthFirst.Format("2 January"), dayFirst.Format(time.DateOnly), monthFirst.Format(time.DateOnly))
		case errMonthFirst == nil:
			return monthFirst, nil
		}
	}
	text = tidy(strings.ReplaceAll(ordinal.ReplaceAllString(text, "$1"), ",", " "))
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	return time.Time{}, errSpelling
}

// onClocksOf finds the one moment at which a zone's clocks show what wall shows in UTC.
func onClocksOf(zone *time.Location, wall time.Time) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && (found == nil || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("the clocks of %s skip that time\nhint: choose one an hour later, or give it in UTC", zone)
	case 1:
		return found[0], nil
	}
	return time.Time{}, fmt.Errorf("the clocks of %s show that time twice\nhint: write %s or %s", zone, found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
}
