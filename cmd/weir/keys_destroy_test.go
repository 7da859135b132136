package main

import (
	"fmt"
	"strings"
	"testing"
)

// Epochs from 0 would mean every key.
func FuzzEpochsAreARangeFromOne(f *testing.F) {
	f.Add("7")
	f.Add("1-3")
	f.Add("0-0")
	f.Fuzz(func(t *testing.T, text string) {
		first, last, err := parseEpochs(text)
		if err == nil && (first == 0 || first > last || !strings.Contains(text, fmt.Sprint(first)) || !strings.HasSuffix(text, fmt.Sprint(last))) {
			t.Errorf("%q is from %d to %d", text, first, last)
		}
	})
}
