package dialect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/plan"
)

func TestAnIntervalOfOver999DaysIsRefused(t *testing.T) {
	for days, fits := range map[int]bool{999: true, 1000: false} {
		_, err := translate(t, fmt.Sprintf("SELECT t + INTERVAL '%d' DAY FROM a", days))
		if fits != (err == nil) || !fits && !strings.Contains(err.Error(), "more than 999 days") {
			t.Errorf("%d days: %v", days, err)
		}
	}
}

func TestATextForFlinkOfOver4MiBIsRefused(t *testing.T) {
	variables := typed.Variables{"s": {Default: typed.OfString(strings.Repeat("x", 200<<10))}}
	for uses, fits := range map[int]bool{20: true, 21: false} {
		q, err := plan.SQL("DECLARE :s STRING; SELECT k"+strings.Repeat(", k || :s", uses)+" FROM [k: STRING]", plan.Catalog{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err = Translate(q, variables); fits != (err == nil) || !fits && !strings.Contains(err.Error(), "more than 4 MiB") {
			t.Errorf("%d uses: %v", uses, err)
		}
	}
}
