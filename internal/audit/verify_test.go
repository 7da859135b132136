package audit

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

func TestVerifyFindsWhatABrokerDidToTheTopic(t *testing.T) {
	// The offsets hold: 0 started, 1 to 4 a denial each, 5 stopped and a checkpoint.
	for name, c := range map[string]struct {
		tamper func(v [][]byte) [][]byte
		damage Damage
		words  string
	}{
		"nothing":    {func(v [][]byte) [][]byte { return v }, "", ""},
		"repeated":   {func(v [][]byte) [][]byte { return append(v, v[2]) }, "", ""},
		"edited":     {func(v [][]byte) [][]byte { v[2][len(v[2])/2] ^= 1; return v }, Edited, "offset 2"},
		"planted":    {func(v [][]byte) [][]byte { return append(v, []byte(`{"v":1,"seq":1,"kind":"login"}`)) }, Edited, "offset 6"},
		"removed":    {func(v [][]byte) [][]byte { return slices.Delete(v, 2, 3) }, Removed, "entry 3 of chain"},
		"reordered":  {func(v [][]byte) [][]byte { v[2], v[3] = v[3], v[2]; return v }, Reordered, "entry 3 of chain"},
		"start cut":  {func(v [][]byte) [][]byte { return v[2:] }, Removed, "entries 1 to 2"},
		"end cut":    {func(v [][]byte) [][]byte { return v[:3] }, Removed, "ends at entry 3"},
		"all erased": {func([][]byte) [][]byte { return nil }, Removed, "all of chain"},
	} {
		t.Run(name, func(t *testing.T) {
			s, memory := newSite(t), filepath.Join(t.TempDir(), "audit")
			first := s.start(memory)
			first.deny("a", "b", "c", "d")
			s.must(first.Close(t.Context()))
			s.topic.values = c.tamper(s.topic.values)
			wantProblem(t, s.start(memory).problems(), c.damage, c.words)
		})
	}
}

func TestAnotherReplicaVouchesForAChainWhoseMachineIsGone(t *testing.T) {
	for keep, words := range map[int]string{0: "all of chain", 2: "ends at entry 2"} {
		s := newSite(t)
		s.start("").deny("a", "b", "c")
		s.start("").sync()
		s.topic.values = slices.Delete(s.topic.values, keep, 4)
		wantProblem(t, s.start("").problems(), Removed, words)
	}
}

func TestRunningReplicaMissesTheEndOfItsOwnChain(t *testing.T) {
	s := newSite(t)
	r := s.start("")
	r.deny("a", "b")
	r.sync()
	s.topic.values = s.topic.values[:2]
	wantProblem(t, r.problems(), Removed, "this replica saw it reach entry 4")
}

func TestIdleReplicasStopVouchingForEachOther(t *testing.T) {
	s := newSite(t)
	a, b := s.start(""), s.start("")
	for range 10 {
		a.sync()
		b.sync()
	}
	if len(s.topic.values) != 4 {
		t.Errorf("two starts made %d blocks", len(s.topic.values))
	}
}

// exported returns the lines: 1 and 2 started; 3 to 6 denials, of two chains in turn; a checkpoint; the last.
func exported(t testing.TB) (*site, []string) {
	s := newSite(t)
	a, b := s.start(""), s.start("")
	a.deny("ann")
	b.deny("bob")
	a.deny("cat")
	b.deny("dan")
	return s, slices.Collect(strings.Lines(a.export(time.Time{})))
}

func TestVerifyFindsWhatWasDoneToAnExport(t *testing.T) {
	s, whole := exported(t)
	keys := must(keymgmt.NewVerifier(s.keys.PublicKeys()))
	edit := func(i int, old, new string) func([]string) []string {
		return func(l []string) []string { l[i] = strings.Replace(l[i], old, new, 1); return l }
	}
	for name, c := range map[string]struct {
		tamper func(l []string) []string
		damage Damage
		words  string
	}{
		"nothing":            {slices.Clone[[]string], "", ""},
		"edited":             {edit(2, "ann", "eve"), Edited, "entry 2 of chain"},
		"edited at an end":   {edit(5, "dan", "eve"), Edited, "entry 3 of chain"},
		"checkpoint edited":  {edit(6, "bundle-1", "bundle-2"), Edited, "line 7"},
		"last line edited":   {edit(7, "auditor", "eve"), Edited, "signature"},
		"broken":             {edit(2, "{", ""), Edited, "line 3"},
		"removed":            {func(l []string) []string { return slices.Delete(l, 2, 3) }, Removed, "entry 2 of chain"},
		"chain removed":      {func(l []string) []string { return []string{l[0], l[2], l[4], l[6], l[7]} }, Removed, "all of chain"},
		"checkpoint removed": {func(l []string) []string { return slices.Delete(l, 6, 7) }, Removed, "6 entries are not the 7"},
		"cut short":          {func(l []string) []string { return l[:7] }, Removed, "cut short"},
		"reordered":          {func(l []string) []string { l[2], l[4] = l[4], l[2]; return l }, Reordered, "line 5"},
		"chains reordered":   {func(l []string) []string { l[2], l[3] = l[3], l[2]; return l }, Edited, "in their order"},
		"repeated":           {func(l []string) []string { return slices.Insert(l, 3, l[2]) }, Repeated, "line 4"},
		"added to":           {func(l []string) []string { return append(l, l[2]) }, Edited, "line 9"},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := VerifyFile(strings.NewReader(strings.Join(c.tamper(slices.Clone(whole)), "")), keys)
			s.must(err)
			wantProblem(t, report.Problems, c.damage, c.words)
		})
	}
}

func TestNoChangedByteOfAnExportVerifies(t *testing.T) {
	s, lines := exported(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		file := []byte(strings.Join(lines, ""))
		at := random.IntN(len(file) - 1)
		file[at] ^= 1 << random.IntN(8)
		if report, err := VerifyFile(strings.NewReader(string(file)), s.keys); err == nil && len(report.Problems) == 0 {
			t.Fatalf("byte %d changed unnoticed:\n%s", at, file)
		}
	}
}

func TestExportVerifiesAsWindowsSavesIt(t *testing.T) {
	s, lines := exported(t)
	crlf := strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, file := range []string{"\ufeff" + crlf, string(wide)} {
		if report, err := VerifyFile(strings.NewReader(file), s.keys); err != nil || len(report.Problems) > 0 || report.Entries != 7 {
			t.Errorf("got %+v, %v", report, err)
		}
	}
}

type otherKeys struct{}

func (otherKeys) Verify(string, []byte, []byte) error { return errors.New("no") }

func TestWrongKeyAndWrongFileAreNotCalledTampering(t *testing.T) {
	s, lines := exported(t)
	if _, err := VerifyFile(strings.NewReader(strings.Join(lines, "")), otherKeys{}); !errors.Is(err, ErrOtherKey) {
		t.Errorf("another key gave %v", err)
	}
	if _, err := VerifyFile(strings.NewReader("time,user\n1,ann\n"), s.keys); err == nil || !strings.Contains(err.Error(), "no audit entry") {
		t.Errorf("a table gave %v", err)
	}
}

func TestExportOfADamagedTopicDoesNotVerify(t *testing.T) {
	s := newSite(t)
	r := s.start("")
	must(s.topic.Append(t.Context(), nil, []byte("planted")))
	wantProblem(t, must(VerifyFile(strings.NewReader(r.export(time.Time{})), s.keys)).Problems, Edited, "the topic held")
}

func TestExportOfTheLastPartVerifies(t *testing.T) {
	s := newSite(t)
	old, r := s.start(""), s.start("")
	old.deny("old")
	r.deny("old")
	since := time.Now()
	r.deny("new")
	file := r.export(since)
	if strings.Contains(file, `"old"`) || !strings.Contains(file, `"new"`) {
		t.Errorf("exported %s", file)
	}
	wantProblem(t, must(VerifyFile(strings.NewReader(file), s.keys)).Problems, "", "")
}

func TestTrimmedLogVerifiesUntilMoreIsDeleted(t *testing.T) {
	s, memory := newSite(t), filepath.Join(t.TempDir(), "audit")
	gone := s.start(memory)
	gone.deny("old")
	s.must(gone.Close(t.Context()))
	r := s.start("")
	for range 2 {
		r.deny("old")
		before := time.Now()
		r.deny("new", "newer")
		if entries := must(r.Trim(t.Context(), "admin", before, false)); entries == 0 {
			t.Error("nothing was trimmed")
		}
		if got := users(r.search(ofKind(record.Denied))); got != "new newer" {
			t.Errorf("%q are left", got)
		}
		wantProblem(t, r.problems(), "", "")
	}
	wantProblem(t, s.start(memory).problems(), "", "") // it names a chain that is long gone
	wantProblem(t, must(VerifyFile(strings.NewReader(r.export(time.Time{})), s.keys)).Problems, "", "")

	s.topic.start++
	wantProblem(t, r.problems(), Removed, "should come before this")
	if _, err := r.Trim(t.Context(), "admin", time.Now(), false); !errors.Is(err, ErrDamaged) {
		t.Errorf("trimming a damaged log gave %v", err)
	}
	must(r.Trim(t.Context(), "admin", time.Now().Add(time.Second), true))
	wantProblem(t, r.problems(), "", "")
	if trims := r.search(ofKind(Trimmed)); len(trims) != 1 || !strings.HasSuffix(trims[0].Reason, "had 1 problem") || trims[0].User != "admin" {
		t.Errorf("the log says %+v", trims)
	}
}

// A replica goes on with the old key for a moment after another has rotated it.
func TestAKeyFromBeforeARotationIsNamedWhicheverLineShowsIt(t *testing.T) {
	s := newSite(t)
	oldKey := must(keymgmt.NewVerifier(s.keys.PublicKeys()))
	late := s.start("")
	s.openKeys()
	must(s.keys.RotateSigning(t.Context(), "admin"))
	early := s.start("")
	early.export(time.Time{})
	for _, r := range []replica{late, early} {
		report := must(VerifyFile(strings.NewReader(r.export(time.Time{})), oldKey))
		if len(report.Problems) == 0 {
			t.Error("it verified")
		}
		for _, p := range report.Problems {
			if !strings.Contains(p.What, "weir audit key") {
				t.Errorf("no remedy is named in %+v", p)
			}
		}
	}
}
