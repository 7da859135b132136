package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must be known on a machine that has no database of them
)

// Hours are the part of each week in which a grant holds, by the clocks of one zone.
type Hours struct {
	// Days are those on which the hours begin, from Weekdays. None means every day.
	Days []string `json:"days,omitempty"`
	// From and To are written "09:00". To is exclusive and may be "24:00". If it is
	// before From, the hours end on the next day.
	From string `json:"from"`
	To   string `json:"to"`
	Zone string `json:"zone"`
}

// Weekdays are the names of days in Hours.
var Weekdays = []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}

// String is empty for nil, which is all hours.
func (h *Hours) String() string {
	if h == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s-%s %s", strings.Join(h.Days, ","), h.From, h.To, h.Zone))
}

// Check says why rules could not read these hours.
func (h *Hours) Check() error {
	if h == nil {
		return nil
	}
	for i, day := range h.Days {
		if !slices.Contains(Weekdays, day) || slices.Contains(h.Days[:i], day) {
			return fmt.Errorf("%.40q is not a day, or is listed twice\nhint: choose from %s", day, strings.Join(Weekdays, ", "))
		}
	}
	if !isClock(h.From) || !isClock(h.To) && h.To != "24:00" {
		return fmt.Errorf("from %.20q to %.20q are not hours\nhint: write each as in 09:00 or 17:30", h.From, h.To)
	}
	if h.From == h.To {
		return fmt.Errorf("from %s to %s could be no time or all day\nhint: all day is 00:00-24:00", h.From, h.To)
	}
	_, err := Zone(h.Zone)
	return err
}

func isClock(text string) bool {
	_, err := time.Parse("15:04", text)
	return err == nil && len(text) == len("15:04")
}

// Zone finds a time zone by a name that means the same on every replica.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// Abbreviations are ambiguous, and some, such as EST, ignore summer time.
	if err != nil || name != "UTC" && !strings.Contains(name, "/") {
		return nil, fmt.Errorf("%.60q is not a time zone\nhint: write UTC, or a name such as Europe/Berlin or America/New_York", name)
	}
	return zone, nil
}
