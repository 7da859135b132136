package audit

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var daysAndRest = regexp.MustCompile(`^(\d{1,5})([dw])(.*)$`)

// ParseSpan reads a length of time as Go writes it, and also days and weeks: 90m, 30d, 1d12h, 2w.
func ParseSpan(text string) (time.Duration, error) {
	var days int
	rest := strings.ToLower(strings.TrimSpace(text))
	if m := daysAndRest.FindStringSubmatch(rest); m != nil {
		if days, _ = strconv.Atoi(m[1]); m[2] == "w" {
			days *= 7
		}
		rest = "0s" + m[3]
	}
	const century = 36500
	span, err := time.ParseDuration(rest)
	if err != nil || span < 0 || days > century || span > century*24*time.Hour {
		return 0, fmt.Errorf("%.40q is not a length of time\nhint: write one such as 15m, 12h or 30d", text)
	}
	return span + time.Duration(days)*24*time.Hour, nil
}

// ParsePast reads a time as people give it in a search: "now", a span that long ago, a
// date, or a date and a time. Without a zone it is in now's.
func ParsePast(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if span, err := ParseSpan(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-span), nil
	}
	spelled := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, spelled, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time\nhint: write how long ago, as in 2h or 7d, or the year first, as in 2026-03-01 or 2026-03-01T09:30:00Z", text)
}
