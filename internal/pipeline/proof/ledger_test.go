package proof

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
)

// across is a page of a signer that numbers a topic, with the numbers that one partition holds.
func across(numbers ...uint64) (p Page) {
	p.End = 100
	for offset, n := range numbers {
		p.Stretches = append(p.Stretches, Stretch{Source: "meter", First: n, Count: 1, Offset: int64(offset)})
	}
	return p
}

func trimmed(p Page) Page { p.Trimmed = true; return p }

func destroyed(p Page, count int64) Page { p.Destroyed = count; return p }

func bound(p Page) Page {
	for i := range p.Stretches {
		p.Stretches[i].Bound = true
	}
	return p
}

func TestNumbersAreComparedAcrossPartitions(t *testing.T) { synctest.Test(t, numbersAreCompared) }

func numbersAreCompared(t *testing.T) {
	for name, c := range map[string]struct {
		partitions []Page
		want       string
	}{
		"spread":                   {[]Page{across(0, 2, 3), across(1, 4)}, ""},
		"one missing":              {[]Page{across(0, 3), across(1, 4)}, "gap 0/1"},
		"in both":                  {[]Page{across(0, 1), across(1, 2)}, "repeat 1/0"},
		"swapped":                  {[]Page{across(2, 0), across(1)}, "unordered 0/1"},
		"swapped in batches":       {[]Page{bound(across(1, 0))}, "reordering 0/1"},
		"numbered each by itself":  {[]Page{bound(across(0, 1)), bound(across(0, 1))}, ""},
		"trimmed unevenly":         {[]Page{trimmed(across(6, 8)), across(1, 3, 5, 7)}, ""},
		"missing after the trim":   {[]Page{trimmed(across(6, 10)), across(1, 7, 9)}, "gap 1/2"},
		"one trimmed bare":         {[]Page{across(0, 2), trimmed(across())}, ""},
		"destroyed":                {[]Page{destroyed(across(0, 3), 2)}, ""},
		"more gone than destroyed": {[]Page{destroyed(across(0, 3), 1)}, "gap 0/1"},
		"one of two trimmed":       {[]Page{trimmed(bound(across(5))), bound(across(5))}, "gap 1/0"},
	} {
		report := must(Check(t.Context(), "meters", func(_ context.Context, at Cursor) (Page, error) {
			if at.Offset > 0 {
				return Page{}, nil
			}
			p := c.partitions[at.Partition]
			if int(at.Partition)+1 < len(c.partitions) {
				p.Next = &Cursor{Partition: at.Partition + 1}
			}
			return p, nil
		}))
		var got []string
		for _, f := range report.Findings.Findings {
			got = append(got, fmt.Sprintf("%s %d/%d", f.Kind, f.Partition, f.Offset))
		}
		if strings.Join(got, ", ") != c.want || report.OK != (c.want == "" || c.want == "unordered 0/1") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRecordThatLandsDuringTheCheckIsNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := across(0)
		first.Next = &Cursor{Partition: 1}
		pages := map[Cursor]Page{{}: first, {Partition: 1}: across(2), {Offset: 100}: across(1, 9)}
		if report := must(Check(t.Context(), "meters", func(_ context.Context, at Cursor) (Page, error) { return pages[at], nil })); !report.OK {
			t.Errorf("found %+v", report.Findings)
		}
	})
}
