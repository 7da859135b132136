package simulate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReplayHoldsAtMost256MiBOfResults(t *testing.T) {
	o := outcome{holds: true, bytes: 256<<20 - 200}
	if err := o.add(result{}); err != nil {
		t.Fatal(err)
	}
	if err := o.add(result{}); err == nil || !strings.Contains(err.Error(), "more than 256 MiB") {
		t.Errorf("the error is %v", err)
	}
}

func TestLabelsAndKeptRunsThatAreTooLargeAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.json")
	for limit, read := range map[int64]func() error{
		16 << 20:  func() error { _, err := readWindows(t.Context(), path, ""); return err },
		512 << 20: func() error { return new(Simulator).Check(t.Context(), path) },
	} {
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, limit+1)); err != nil {
			t.Fatal(err)
		}
		if err := read(); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("the limit of %d bytes", limit)) {
			t.Errorf("the error is %.200v", err)
		}
	}
}

func TestARunHasAtMost100000ObjectsWithNamesOf1024Bytes(t *testing.T) {
	p := &scorer{objects: map[string]*object{}}
	for i := range 100_000 {
		p.objects[fmt.Sprint(i)] = nil
	}
	if err := p.observe(&point{object: "more"}); err == nil || !strings.Contains(err.Error(), "at most 100000 objects") {
		t.Errorf("the error is %v", err)
	}
	for size, fits := range map[int]bool{1024: true, 1025: false} {
		if _, _, _, err := run(t, "time,value,k\n1,1,"+strings.Repeat("k", size)+"\n", Columns{By: "k"}); fits != (err == nil) {
			t.Errorf("a name of %d bytes: %v", size, err)
		}
	}
}

func TestAReportPlotsTwelveOfTheFirstThousandSeriesWith500AlertsEach(t *testing.T) {
	all := &plots{byName: map[string]*plot{}}
	for i := range 1001 {
		for at := range max(i-499, 1) { // the later a series, the more alerts it has
			all.add(fmt.Sprint(i), int64(at), 1, nil, true)
		}
	}
	all.add("999", 500, 1, nil, true)
	if drawn := all.draw(nil); len(drawn) != 12 || all.inOrder[0].name != "999" || len(drawn[0].Marks) != 500 || !all.others {
		t.Errorf("%d are drawn, first %q with %d alerts", len(drawn), all.inOrder[0].name, len(drawn[0].Marks))
	}
}
