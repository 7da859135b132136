package content

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
)

// numbered gives n copies of a text, each with its number in place of #.
func numbered(n int, text string) (all []string) {
	for i := range n {
		all = append(all, strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all
}

func TestAVocabularyIsTakenAtEachLimitAndRefusedPastIt(t *testing.T) {
	for says, c := range map[string]struct {
		most int
		of   func(n int) Vocabulary
	}{
		"more than 4096 synonyms": {4096, func(n int) Vocabulary {
			return Vocabulary{Synonyms: slices.Collect(slices.Chunk(numbered(n, "w#"), 17))}
		}},
		"64 in one group":   {64, func(n int) Vocabulary { return Vocabulary{Synonyms: [][]string{numbered(n, "w#")}} }},
		"at most 256 bytes": {256, func(n int) Vocabulary { return Vocabulary{Synonyms: [][]string{{"a", strings.Repeat("b", n)}}} }},
		"to 64 bytes":       {64, func(n int) Vocabulary { return Vocabulary{Units: []Unit{{Name: strings.Repeat("u", n)}}} }},
		"more than 1024 defined units": {1024, func(n int) (v Vocabulary) {
			for i := range n {
				v.Units = append(v.Units, Unit{Name: fmt.Sprintf("unit%c%c%c", 'a'+i/676, 'a'+i/26%26, 'a'+i%26), Of: "m", Scale: 2})
			}
			return v
		}},
		"more than 16 definitions away": {16, func(n int) (v Vocabulary) {
			for of := "m"; len(v.Units) < n; of = v.Units[len(v.Units)-1].Name {
				v.Units = append(v.Units, Unit{Name: "unit" + strings.Repeat("x", len(v.Units)), Of: of, Scale: 2})
			}
			return v
		}},
	} {
		if _, err := NewMatchmaker(c.of(c.most)); err != nil {
			t.Errorf("%s, at the limit: %v", says, err)
		}
		if _, err := NewMatchmaker(c.of(c.most + 1)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s, past the limit: %v", says, err)
		}
	}
	for factor, fits := range map[float64]bool{1e-101: false, 1e-99: true, 1e99: true, 1e101: false} {
		if _, err := NewMatchmaker(Vocabulary{Units: []Unit{{Name: "odd", Of: "m", Scale: factor}}}); fits != (err == nil) {
			t.Errorf("the factor %g: %v", factor, err)
		}
	}
}

func TestMoreThan16CandidatesAreAmbiguousWhateverTheirTypes(t *testing.T) {
	for candidates, ambiguous := range map[int]bool{16: false, 17: true} {
		offered := "a ROW<n INT>, " + strings.Join(numbered(candidates-1, "b# ROW<n BOOLEAN>"), ", ")
		_, err := matchmaker(t).Match(declared(t, "n INT"), declared(t, offered))
		if m, _ := errors.AsType[*Mismatch](err); ambiguous != (err != nil) || ambiguous && (m == nil || !m.Ambiguous) {
			t.Errorf("%d in a schema: %v", candidates, err)
		}
		event := `{"a":{"n":1},` + strings.Join(numbered(candidates-1, `"b#":{"n":true}`), ",") + "}"
		newProbe(t, matched(t, "n INT", ""), Origin{}).expect(t, event, map[bool]string{false: "1", true: "?"}[ambiguous])
	}
}

func TestATimeIsReadOnlyWithinTheYears0To9999(t *testing.T) {
	newProbe(t, Exact(declared(t, "v TIMESTAMP")), Origin{}).expect(t,
		`{"v":-62167219200001}`, "!", `{"v":-62167219200000}`, `"0000-01-01 00:00:00.000"`,
		`{"v":253402300799999}`, `"9999-12-31 23:59:59.999"`, `{"v":253402300800000}`, "!")
}

func TestInferenceLeavesOutOddNamesAndTakesFieldsPastItsLimitForAMap(t *testing.T) {
	long := strings.Repeat("n", 256)
	if got := sampleOf(Origin{}, `{"":1,"`+long+`":1,"`+long+`x":1}`).Schema(true).Fields; len(got) != 1 || got[0].Name != long {
		t.Errorf("the columns are %v", got)
	}

	// Each column takes 101 fields, so 162 of them fit 16,384 and the next is cut short.
	object := "{" + strings.Join(numbered(100, `"f#":1`), ",") + "}"
	got := sampleOf(Origin{}, numbered(170, `{"c#":`+object+"}")...).Schema(true).Fields
	if len(got) != 163 || len(got[161].Type.Fields) != 100 || !strings.HasPrefix(got[162].Type.String(), "MAP<") {
		t.Errorf("there are %d columns, and the last is %.40s", len(got), got[len(got)-1].Type.String())
	}
}

func TestWhatASchemaNestsPast16LevelsIsText(t *testing.T) {
	for levels, innermost := range map[int]string{16: "INT", 17: "STRING"} {
		text := `"int"`
		for i := range 1 + levels { // the event itself is no level
			text = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s}]}`, i, text)
		}
		got, err := OfStream(t.Context(), streamOf(catalog.Avro, text), nil)
		if err != nil || !strings.Contains(got.String(), "a "+innermost) {
			t.Errorf("%d levels give %v, %v", levels, got, err)
		}
	}
}
