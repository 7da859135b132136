package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const longestSpan = 100 * 365 * 24 * time.Hour

var (
	spanTerm = regexp.MustCompile(`^([\d.]+) ?(\pL+) ?`)

	// spanUnits are so many of a unit that package time knows.
	spanUnits = []struct {
		names *regexp.Regexp
		times time.Duration
		of    string
	}{
		{regexp.MustCompile(`(?i)^(s|secs?|seconds?)$`), 1, "s"},
		{regexp.MustCompile(`(?i)^(m|mins?|minutes?)$`), 1, "m"},
		{regexp.MustCompile(`(?i)^(h|hrs?|hours?)$`), 1, "h"},
		{regexp.MustCompile(`(?i)^(d|days?)$`), 24, "h"},
		{regexp.MustCompile(`(?i)^(w|weeks?)$`), 7 * 24, "h"},
	}

	errNoSpan = errors.New("is not a length of time of up to 100 years\nhint: write one such as 15m, 12h or 30d")
	errMonths = errors.New("could be minutes or months\nhint: write minutes as in 6m, and months in days, as in 180d")
)

// Span reads a length of time: 500ms, 1.5h, 1d12h, "2 weeks". A day is 24 hours.
func Span(text string) (time.Duration, error) {
	span, err := readSpan(tidy(text))
	if err != nil {
		return 0, fmt.Errorf("%.40q %w", text, err)
	}
	return span, nil
}

func readSpan(text string) (total time.Duration, _ error) {
	if text == "0" {
		return 0, nil
	} else if text == "" || len(text) > maxText {
		return 0, errNoSpan
	}
	for rest := text; rest != ""; {
		term := spanTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, errNoSpan
		} else if rest == text && term[2] == "M" {
			return 0, errMonths
		}
		times, unit := unitOf(term[2])
		part, err := time.ParseDuration(term[1] + unit)
		if err != nil || part > (longestSpan-total)/times {
			return 0, errNoSpan
		}
		total, rest = total+part*times, rest[len(term[0]):]
	}
	return total, nil
}

func unitOf(name string) (times time.Duration, unit string) {
	for _, u := range spanUnits {
		if u.names.MatchString(name) {
			return u.times, u.of
		}
	}
	return 1, strings.ToLower(name) // less than a second, or none
}
