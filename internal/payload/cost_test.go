package payload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// A batch may hold a hundred thousand records of this size.
func TestTinyRecordCannotStandForTensOfThousandsOfValues(t *testing.T) {
	nulls := framed(avroSchema(t, `{"type":"array","items":"null"}`))
	for count, want := range map[int64]error{1000: nil, 10_000: ErrTooLarge} {
		if err := nulls.Check(frame(append(binary.AppendVarint(nil, count), 0)...), nil); !errors.Is(err, want) {
			t.Errorf("%d nulls: got %v", count, err)
		}
	}
}

func TestAvroSchemaCannotMultiplyWorkByItsNames(t *testing.T) {
	for text, want := range map[string]string{
		fmt.Sprintf(`{"type":"record","name":"R","namespace":%q,"fields":[]}`, strings.Repeat("n", 2000)):                       "longer than",
		`{"type":"record","name":"R","fields":[{"name":"a","type":"null","aliases":[` + strings.Repeat(`"b",`, 100) + `"c"]}]}`: "aliases",
	} {
		if _, err := ParseAvro(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v", text, err)
		}
	}
}

func TestEqualNumbersHashAlikeWithoutBeingWrittenOut(t *testing.T) {
	plan, _ := JSON.Plan(Spec{Masks: []Mask{{Kind: Hash}}, Secret: secret})
	var s Scanner
	seen := map[string]string{}
	for _, equal := range [][]string{
		{"0", "-0", "0.00", "0e9999"}, {"1200", "1.2e3", "1200.0", "120000E-2"}, {"-1200", "-12e+2"}, {"12", "0.012e3"},
		{"0.012", "12e-3", "0.0120"}, {"1e9999", "10e9998"}, {"1e-9999"}, {"1" + strings.Repeat("0", MaxNumberLength-1), "1e999"},
	} {
		for i, number := range equal {
			doc := []byte(number)
			if n := testing.AllocsPerRun(1, func() { _ = plan.Scan(&s, doc) }); n != 0 {
				t.Errorf("%.20s takes %v allocations", number, n)
			}
			out, err := s.Masked()
			if first, known := seen[string(out)]; err != nil || known != (i > 0) || known && first != equal[0] {
				t.Errorf("%.20s hashes to %s, like %.20q: %v", number, out, first, err)
			}
			seen[string(out)] = equal[0]
		}
	}
}
