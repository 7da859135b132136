// Package plural counts things in messages.
package plural

import (
	"fmt"
	"strings"
)

// Of gives "1 key", "2 keys" or "0 entries", from a noun in the singular.
func Of[N ~int | ~int32 | ~int64 | ~uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
