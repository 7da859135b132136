package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
)

const clockPattern = `(\d\d?(?::\d\d)?(?: ?[ap]m)?)`

var (
	dashes     = regexp.MustCompile(` ?(?:[-–—]|\bto\b) ?`)
	clockRange = regexp.MustCompile(clockPattern + `-` + clockPattern)
	zoneWord   = regexp.MustCompile(`(?i)(?:^| )([a-z_]+/[a-z0-9_/+-]+|utc|gmt)$`)

	dayNames  = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	dayGroups = map[string]string{"weekdays": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun", "daily": "mon-sun"}
)

// Hours reads hours such as "mon-fri 09:00-17:00 Europe/Berlin". Without days they
// are daily, and without times they last all day. The zone is for a text that names none.
func Hours(text, zone string) (*catalog.Hours, error) {
	hours, err := readHours(tidy(text), zone)
	if err != nil {
		return nil, fmt.Errorf("cannot read %.60q as hours: %w", text, err)
	}
	return hours, nil
}

const hoursHint = "\nhint: write them as in \"mon-fri 09:00-17:00 Europe/Berlin\""

func readHours(text, zone string) (_ *catalog.Hours, err error) {
	if m := zoneWord.FindStringSubmatch(text); m != nil {
		text, zone = strings.TrimSuffix(text, m[0]), m[1]
	}
	if text == "" || len(text) > maxText {
		return nil, errors.New("they need days or times" + hoursHint)
	}
	hours := &catalog.Hours{From: "00:00", To: "24:00"}
	text = dashes.ReplaceAllString(strings.ToLower(text), "-")
	if m := clockRange.FindStringSubmatch(text); m != nil {
		if hours.From, hours.To, err = readRange(m[1], m[2]); err != nil {
			return nil, err
		}
		text = strings.Replace(text, m[0], " ", 1)
	}
	if hours.Days, err = readDays(text); err != nil {
		return nil, err
	}
	if zone == "" {
		return nil, errors.New("they name no time zone" + hoursHint)
	}
	location, err := Zone(zone)
	if err != nil {
		return nil, err
	}
	hours.Zone = location.String()
	return hours, hours.Check()
}

func readRange(first, second string) (from, to string, _ error) {
	start, ok1 := readClock(first)
	end, ok2 := readClock(second)
	if !ok1 || !ok2 {
		return "", "", fmt.Errorf("%s-%s are not times of day%s", first, second, hoursHint)
	}
	// "9-5" is a working day to most, and would be twenty hours here. So would "1-5pm".
	loose := func(text string) bool { return !strings.HasSuffix(text, "m") && text[0] != '0' }
	early := start <= 12*time.Hour && loose(first)
	if early && (end < start && loose(second) || strings.HasSuffix(second, "pm") && end-start > 12*time.Hour) {
		return "", "", fmt.Errorf("%s-%s could be read by a clock of 12 hours or of 24\nhint: use 24, as in 09:00-17:00", first, second)
	}
	write := func(d time.Duration) string { return fmt.Sprintf("%02d:%02d", int(d.Hours()), int(d.Minutes())%60) }
	return write(start), write(end), nil
}

// readDays returns them in the week's order, or none for all seven.
func readDays(text string) (days []string, _ error) {
	var chosen [7]bool
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		if group, ok := dayGroups[word]; ok {
			word = group
		}
		first, last, isRange := strings.Cut(word, "-")
		if !isRange {
			last = first
		}
		from, to := dayNumber(first), dayNumber(last)
		if from < 0 || to < 0 {
			return nil, fmt.Errorf("%q is not a day, a range of times or a zone's name%s", word, hoursHint)
		}
		for chosen[to] = true; from != to; from = (from + 1) % 7 {
			chosen[from] = true
		}
	}
	for i, name := range catalog.Weekdays {
		if chosen[i] && slices.Contains(chosen[:], false) {
			days = append(days, name)
		}
	}
	return days, nil
}

func dayNumber(word string) int {
	return slices.IndexFunc(dayNames, func(name string) bool { return len(word) >= 2 && strings.HasPrefix(name+"s", word) })
}
