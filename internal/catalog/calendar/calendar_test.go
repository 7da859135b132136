package calendar

import (
	"errors"
	"strings"
	"testing"
	"time"
)

var (
	berlin, _ = Zone("Europe/Berlin")
	now       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

var spellings = map[string][]string{
	"2030-01-30T23:00:00Z": {
		"2030-01-31", " 2030/1/31 ", "31.01.2030", "31/01/2030", "01/31/2030", "31-01-2030", "20300131",
		"31 Jan 2030", "31-JAN-2030", "January 31st, 2030", "2030-01-30 24:00", "2030-01-31 Europe/Berlin",
	},
	"2030-01-31T16:00:00Z": {
		"2030-01-31T16:00:00Z", "2030-01-31t16:00z", "2030-01-31T17:00", "2030-01-31 17:00:00+01:00", "2030-01-31 11:00 -0500",
		"2030-01-31 16:00 utc", "2030-01-31 11am America/New_York", "Jan 31, 2030 at 5:00 PM", "31.1.2030, 17:00", "2030-01-31T16:00:00.000Z",
	},
	"2030-07-01T15:00:00Z": {"2030-07-01 17:00", "1.7.2030 17:00"},
	"2030-01-01T13:30:00Z": {"90m", "1h30m", "in 1 hour 30 minutes"},
	"2030-01-15T12:00:00Z": {"14d", "2 Weeks"},
}

func TestAMomentMayBeSpelledInManyWays(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			if got, err := Future(text, now, berlin); err != nil || got.UTC().Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got.UTC(), err, want)
			}
		}
	}
	if got, err := Past("2 days ago", now, berlin); err != nil || !got.Equal(now.AddDate(0, 0, -2)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPastTimeIsASpanAgoOrAMoment(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now": "03-10 12:00", "90m": "03-10 10:30", "1d12h": "03-09 00:00", "1W ago": "03-03 12:00", "2026-03-01": "03-01 00:00",
		"2026-03-01 09:30": "03-01 09:30", "2026-03-01t09:30:00+02:00": "03-01 07:30", "2026-03-01T09:30:00.25": "03-01 09:30",
		"01/03/2026": "", "-1h": "", "5": "", "": "", "99999w": "", "6M ago": "",
	} {
		got, err := Past(text, now, time.UTC)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

var spans = map[string]time.Duration{
	"0": 0, "0s": 0, "500ms": 500 * time.Millisecond, "250µs": 250 * time.Microsecond, "1.5h": 90 * time.Minute, "1H30M": 90 * time.Minute,
	" 6 Mins ": 6 * time.Minute, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "2 weeks 1 day": 15 * 24 * time.Hour, "36500d": longestSpan,
}

func TestALengthOfTimeMayBeSpelledInManyWays(t *testing.T) {
	for text, want := range spans {
		if got, err := Span(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestALengthOfTimeThatCouldMeanTwoThingsOrNoneIsRefused(t *testing.T) {
	for want, texts := range map[error][]string{
		errMonths: {"6M", "6 M", "1M2d"},
		errNoSpan: {"", "5", "-1h", "1h30", "3 months", "1y", "1.2.3h", "h", "36500d1s", "15251w", "9999999999999999999s"},
	} {
		for _, text := range texts {
			if got, err := Span(text); !errors.Is(err, want) {
				t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestAMomentThatCouldMeanTwoThingsOrNoneIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"01/02/2030":                    "1 February or 2 January",
		"2030-10-27 02:30":              "twice",
		"2030-03-31 02:30":              "skip",
		"2030-02-30":                    "no such date",
		"2030-01-31 25:00":              "no such date",
		"2030-01-31 17:00 EST":          "no such date",
		"2030-01-31 17:00 Mars/Tharsis": "not a time zone",
		"31/01/30":                      "no such date",
		"3 months":                      "no such date",
		"in 6M":                         "minutes or months",
		"999999w":                       "no such date",
		"":                              "no such date",
	} {
		if got, err := Future(text, now, berlin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
	if _, err := Moment("2030-01-31", nil); err == nil || !strings.Contains(err.Error(), "no time zone") {
		t.Errorf("got %v", err)
	}
}

var hoursSpelled = map[string]string{
	"mon-fri 09:00-17:00 Europe/Berlin": "mon,tue,wed,thu,fri 09:00-17:00 Europe/Berlin",
	"9am to 5:30 PM weekdays":           "mon,tue,wed,thu,fri 09:00-17:30 UTC",
	"Monday, Thurs 9 – 17 gmt":          "mon,thu 09:00-17:00 UTC",
	"fri-mon 22:00-6:00":                "mon,fri,sat,sun 22:00-06:00 UTC",
	"weekends America/Port-au-Prince":   "sat,sun 00:00-24:00 America/Port-au-Prince",
	"daily 18:00-24:00":                 "18:00-24:00 UTC",
	"9-5pm":                             "09:00-17:00 UTC",
	"09:00-05:00":                       "09:00-05:00 UTC",
}

func TestHoursMayBeSpelledInManyWays(t *testing.T) {
	for text, want := range hoursSpelled {
		if got, err := Hours(text, "UTC"); err != nil || got.String() != want {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestHoursThatCouldMeanTwoThingsOrNoneAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"9-5 UTC": "12 hours or of 24", "1-5pm UTC": "12 hours or of 24", "09:00-17:00": "no time zone", "09:00-17:00 CET": `"cet" is not`,
		"09:00-09:00 UTC": "all day", "9-25 UTC": "not times", "8-12 13-17 UTC": `"13-17" is not`, "s UTC": "not a day", "UTC": "need days or times",
	} {
		if got, err := Hours(text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	for _, texts := range spellings {
		for _, text := range texts {
			f.Add(text)
		}
	}
	for text := range hoursSpelled {
		f.Add(text)
	}
	for text := range spans {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := Span(text); err == nil {
			asGo, err := time.ParseDuration(text)
			if again, _ := Span(span.String()); again != span || span < 0 || err == nil && asGo != span {
				t.Errorf("%q became %v, and then %v", text, span, again)
			}
		}
		if hours, err := Hours(text, "UTC"); err == nil {
			if again, err := Hours(hours.String(), ""); err != nil || again.String() != hours.String() {
				t.Errorf("%q became %q, and then %q, %v", text, hours, again, err)
			}
		}
		if at, err := Future(text, now, berlin); err == nil && at.UTC().Year() >= 0 && at.UTC().Year() <= 9999 {
			if again, err := Moment(at.UTC().Format(time.RFC3339Nano), nil); err != nil || !again.Equal(at) {
				t.Errorf("%q became %v, and then %v, %v", text, at, again, err)
			}
		}
	})
}
