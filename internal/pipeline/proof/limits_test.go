package proof

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

func TestAReportListsAThousandFindingsAndCountsTheRest(t *testing.T) {
	report, err := Check(t.Context(), "quotes", func(_ context.Context, at Cursor) (page Page, _ error) {
		for range 1001 {
			page.Add(Finding{Kind: Unordered})
		}
		if at.Partition == 0 {
			page.Next = &Cursor{Partition: 1}
		}
		return page, nil
	})
	if err != nil || len(report.Findings.Findings) != 1000 || report.Found[Unordered] != 2002 {
		t.Errorf("%d are listed of %v, with %v", len(report.Findings.Findings), report.Found, err)
	}
}

func TestAVastFileIsNoReceipt(t *testing.T) {
	if _, err := unwrap(make([]byte, 256<<20+1)); !strings.Contains(fmt.Sprint(err), "which no receipt has") {
		t.Error(err)
	}
}
