package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
)

func TestNoSchemaIsPinnedPastTheLimitAndPinnedOnesStillWork(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		known, later := s.Register("a", pair("name", "ssn")), s.Register("a", pair("a", "b"))
		r := s.replica()
		s.reads(r, known, person)
		r.pins.bytes = 128<<20 + 1
		if _, err := decode(r, s.stream, schematest.Frame(later, pairBody)); !errors.Is(err, payload.ErrUnavailable) || !strings.Contains(err.Error(), "limit of 128 MiB") {
			t.Error(err)
		}
		s.reads(r, known, person)
	})
}

func TestLookupsPastTheirRateWait(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		id, r, start := s.Register("a", pair("name", "ssn")), s.replica(), time.Now()
		for range 400 {
			if _, err := r.lookUp(t.Context(), uint32(id)); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start).Round(time.Millisecond); took != time.Second {
			t.Errorf("200 at once and 200 more took %v", took)
		}
	})
}

func TestTrySaysThatItLeftOutTheOldestVersions(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		for i := range 103 {
			s.Register("people-value", pair("name", fmt.Sprint("field", i)))
		}
		misfits, err := s.replica().Try(t.Context(), s.stream, false, payload.Spec{Masks: []payload.Mask{{Path: []string{"ssn"}}}})
		if err != nil || len(misfits) != 101 || !strings.Contains(misfits[0].Problem, "the 3 oldest") || misfits[1].Schema != "people-value version 4" {
			t.Errorf("got %.60v, %v", misfits[:min(len(misfits), 2)], err)
		}
	})
}
