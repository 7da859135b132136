package policies

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func withClearances(t testing.TB) *site {
	s := newSite(t)
	s.write("data.yaml", "labels: {categories: [hr, pii]}\nroles: {top: {clearance: 'secret:pii,hr'}}")
	s.change(catalog.Change{PutRole: &catalog.Role{Name: "staff", Clearance: "internal"}}, catalog.Change{PutUser: &catalog.User{Name: "nurse", Clearance: ":pii"}})
	return s.load()
}

func TestALabelHasOneCanonicalForm(t *testing.T) {
	s := withClearances(t)
	for text, want := range map[string][2]string{
		"": {"", "public"}, "Public": {"", "public"}, "public:pii": {":pii", "public:pii"}, "SECRET : pii, hr,pii": {"secret:hr,pii", "secret:hr,pii"},
	} {
		if got, err := s.Label(text); string(got) != want[0] || s.LabelName(got) != want[1] || err != nil {
			t.Errorf("%q: got %q, %q, %v", text, got, s.LabelName(got), err)
		}
	}
	for _, text := range []string{"cosmic", "secret:tax", "secret:hr:pii", "secret:hr,", strings.Repeat(" ", maxLabel+1)} {
		if got, err := s.Label(text); err == nil {
			t.Errorf("%q: got %q", text, got)
		}
	}
	if got, err := s.Join("internal:pii", "confidential:hr"); got != "confidential:hr,pii" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNobodyReadsUpAndAnUndeclaredLabelIsAFault(t *testing.T) {
	s, nurse := withClearances(t), user("nurse", "staff")
	for label, want := range map[record.Label]bool{"": true, "internal:pii": true, "confidential": false, ":hr": false} {
		if got, err := s.ReadsAt(nurse, "quotes", label); got != want || err != nil {
			t.Errorf("%q: got %v, %v", label, got, err)
		}
	}
	for role, want := range map[string]bool{"staff": false, "admin": false, "top": true} {
		if got, err := s.ReadsAt(user("in-"+role, role), "quotes", "secret:hr,pii"); got != want || err != nil {
			t.Errorf("%s at the highest label: got %v, %v", role, got, err)
		}
	}
	if got, err := s.ReadsAt(user("a", "top"), "quotes", "cosmic"); got || err == nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWritingDownTakesAGrantEvenForAnOwnerWhoIsAnAdmin(t *testing.T) {
	s, p := withClearances(t), user("olga", "staff", "admin")
	s.change(catalog.Change{PutStream: &catalog.Stream{Name: "quotes", Owner: "olga", Seal: catalog.SealRecord, OnInvalid: catalog.Halt}})
	expect := func(label record.Label, allowed, declassified bool) {
		t.Helper()
		if d, down := s.WritesAt(p, "quotes", label); d.Allowed != allowed || down != declassified {
			t.Errorf("%q: got %+v, %v", label, d, down)
		}
	}
	expect("", false, false)
	expect("secret", true, false)
	s.change(catalog.Change{Grant: grant(record.Declassify, quotes, record.User.Named("olga"))})
	expect("", true, true)
	expect("internal", true, false)
	expect("cosmic", false, false)
}

func TestRememberedAnswersAboutLabelsAllocateNothing(t *testing.T) {
	s, p := withClearances(t), user("a", "staff")
	if n := testing.AllocsPerRun(10, func() {
		label, _ := s.Label("Secret:pii")
		_, _ = s.Join(label, ":hr")
		_, _ = s.ReadsAt(p, "quotes", label)
		s.WritesAt(p, "quotes", "")
		s.LabelName(":hr")
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMalformedFactsAreRefusedWithTheirLine(t *testing.T) {
	granted := func(terms string) string {
		return "users:\n  a: {grants: [{rights: [read], object: 'stream:s', " + terms + "}]}"
	}
	for data, want := range map[string]string{
		granted("expires: 2030-01-31"):         "no time zone",
		granted("expires: null"):               "no such date",
		granted("hours: 9-5 UTC"):              "12 hours or of 24",
		granted("passable: maybe"):             "true or false",
		granted("passed_by: b"):                "is not a grant",
		"labels:\n  levels: [low, low]":        "a new name",
		"labels:\n  levels: []":                "must be a list",
		"roles:\n  a: {clearance: Top Secret}": "must be a label",
	} {
		s := newSite(t)
		s.write("data.yaml", data)
		if _, err := Load(t.Context(), Config{Dir: s.dir, Catalog: s.state.Load}); err == nil || !strings.Contains(err.Error(), "data.yaml:2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", data, err)
		}
	}
}

func FuzzLabel(f *testing.F) {
	s := withClearances(f)
	f.Add("Secret: pii,hr")
	f.Fuzz(func(t *testing.T, text string) {
		if label, err := s.Label(text); err == nil {
			if again, err := s.Label(s.LabelName(label)); again != label || err != nil {
				t.Errorf("%q became %q, and then %q, %v", text, label, again, err)
			}
		}
	})
}
