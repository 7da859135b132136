package payload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

func TestAvroIsReadAtItsLimitsAndRefusedPastThem(t *testing.T) {
	sized := func(n int) []byte { return append(binary.AppendVarint(nil, int64(n)), bytes.Repeat([]byte{1}, n)...) }
	list := func(n int) []byte { return append(binary.AppendVarint(nil, int64(n)), 0) }
	decimal := func(scale int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":700,"scale":%d}`, scale)
	}
	// The padding earns a payload the most that any may stand for.
	padded := func(items string) string {
		return `{"type":"record","name":"P","fields":[{"name":"padding","type":"string"},{"name":"list","type":{"type":"array","items":` + items + `}}]}`
	}
	wordy := fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":%q,"type":"null"}]}`, strings.Repeat("n", 1014)) // 1 KiB as JSON
	for _, c := range []struct {
		what, schema string
		doc          []byte
		want         error
	}{
		{"a decimal of 256 bytes", decimal(0), sized(256), nil},
		{"a decimal of 257 bytes", decimal(0), sized(257), ErrHugeNumber},
		{"a scale of 300", decimal(300), sized(1), nil},
		{"a scale of 301", decimal(301), sized(1), ErrHugeNumber},
		{"a million values", padded(`"null"`), append(sized(40_000), list(1<<20-10)...), nil},
		{"more values", padded(`"null"`), append(sized(40_000), list(1<<20+1)...), ErrTooLarge},
		{"250 KiB from a few bytes", padded(wordy), append(sized(0), list(250)...), nil},
		{"260 KiB from a few bytes", padded(wordy), append(sized(0), list(260)...), ErrTooLarge},
		{"65 MiB from many", padded(wordy), append(sized(300_000), list(65<<10)...), ErrTooLarge},
	} {
		if err := framed(avroSchema(t, c.schema)).Check(frame(c.doc...), []expr.Path{nil}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.what, err, c.want)
		}
	}
}

func TestAnAvroFixedHasAtMost64KiB(t *testing.T) {
	avroSchema(t, `{"type":"fixed","name":"F","size":65536}`)
	if _, err := ParseAvro(`{"type":"fixed","name":"F","size":65537}`); !strings.Contains(fmt.Sprint(err), "at most 65536") {
		t.Error(err)
	}
}
