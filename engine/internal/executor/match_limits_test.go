package executor_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestUnfinishedMatchesPast32MiBStopTheJob(t *testing.T) {
	r := startSQL(t, "SELECT * FROM a MATCH_RECOGNIZE (ORDER BY ts MEASURES A.s AS s PATTERN (A B* C) DEFINE C AS s = A.s)")
	pad := strings.Repeat("x", 3<<20)
	for i := int64(0); i < 12 && r.Err() == nil; i++ {
		var values []any
		for _, read := range r.query.Sources[0].Reads {
			values = append(values, map[string]any{"ts": i, "s": fmt.Sprint(i, pad)}[read.Path[0]])
		}
		r.put(0, "", values...)
		if r.Advance(0, i); i < 2 && r.Err() != nil {
			t.Fatalf("row %d: %v", i, r.Err())
		}
	}
	if err := r.Err(); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("the error is %v", err)
	}
}
