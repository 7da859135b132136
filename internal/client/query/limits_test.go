package query

import (
	"io"
	"strings"
	"testing"
)

func TestAPipesFieldsAreInferredFromItsFirst1000Rows(t *testing.T) {
	for row, known := range map[int]bool{1000: true, 1001: false} {
		input := strings.Repeat(`{"n":1}`+"\n", row-1) + `{"n":1,"rare":1}` + "\n"
		q := Files{Text: "SELECT SUM(rare) FROM s", Files: []File{{Name: "s", Path: "-"}}, Stdin: io.MultiReader(strings.NewReader(input))}
		err := q.Run(t.Context(), &Printer{Out: io.Discard, Notes: io.Discard, JSON: true})
		if known != (err == nil) || !known && !strings.Contains(err.Error(), `"rare"`) {
			t.Errorf("a field that first comes in row %d: %v", row, err)
		}
	}
}
