package plural

import "testing"

func TestOnlyOneThingIsSingular(t *testing.T) {
	for _, c := range [][2]string{
		{Of(0, "record"), "0 records"},
		{Of(1, "entry"), "1 entry"},
		{Of(2, "entry"), "2 entries"},
		{Of(11, "key"), "11 keys"},
		{Of(int64(3), "batch"), "3 batches"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
