package view

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

// The shapes of JSON that BenchmarkShapes reads. Each leaves out the closing brace.
var shapes = []struct {
	name string
	draw func(*rand.Rand) string
}{
	{"two dozen fields", func(r *rand.Rand) string {
		return fmt.Sprintf(`{"order_id":"%016x%016x","created":"2025-03-%02dT%02d:%02d:07.%03dZ","sequence":%d,"symbol":"ACME","side":%q,`+
			`"price":%.2f,"quantity":%d,"settled":%t,"parent":null,"trader":%q,"email":"%s@example.com","venue":%q,"fee":%.4f,`+
			`"customer":{"name":%q,"street":%q,"city":%q,"postcode":"%05d"},"tags":[%q,%q],"url":"https://example.com/orders/%d",`+
			`"user_agent":%q,"summary":%q,"comment":%q`,
			r.Uint64(), r.Uint64(), 1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(1000), r.Int64N(1e10), pick(r, "buy", "sell"),
			499*r.Float64(), r.IntN(20000), r.IntN(2) == 0, words(r, 2), words(r, 1), words(r, 1), 20*r.Float64(),
			words(r, 2), words(r, 3), pick(r, "Oslo", "Zürich", "Lisbon", "San Francisco", "Nairobi"), r.IntN(1e5), words(r, 1), words(r, 1), r.IntN(1e9),
			words(r, 8+r.IntN(6)), words(r, 8+r.IntN(8)), words(r, 8+r.IntN(12)))
	}},
	{"long strings", func(r *rand.Rand) string {
		return fmt.Sprintf(`{"id":%d,"symbol":"ACME","price":%.2f,"trader":%q,"body":%q`, r.Int64N(1e10), 499*r.Float64(), words(r, 2), words(r, 50+r.IntN(30)))
	}},
	{"small fields", func(r *rand.Rand) string {
		doc := "{"
		for i := 0; len(doc) < 900; i++ {
			doc += fmt.Sprintf(`"venue_%02d":%q,"size_%02d":%d.25,`, i, words(r, 2), i, r.IntN(20000))
		}
		return doc + `"trader":"desk 7","price":123.45,"symbol":"ACME"`
	}},
	{"indented", func(r *rand.Rand) string {
		doc := "{\n"
		for i := 0; len(doc) < 850; i++ {
			doc += fmt.Sprintf("  \"venue_%02d\": %q,\n  \"size_%02d\": %d,\n", i, words(r, 2+r.IntN(6)), i, r.IntN(20000))
		}
		return doc + "  \"trader\": \"desk 7\",\n  \"price\": 123.45,\n  \"symbol\": \"ACME\""
	}},
	{"not ASCII", func(r *rand.Rand) string {
		text := strings.NewReplacer("a", "ä", "e", "е", "o", "о", "t", "т", "d", "\n").Replace(words(r, 70))
		return fmt.Sprintf(`{"id":%d,"symbol":"ACME","price":%.2f,"trader":%q,"body":%q`, r.Int64N(1e10), 499*r.Float64(), words(r, 2), text)
	}},
}

func pick(r *rand.Rand, among ...string) string { return among[r.IntN(len(among))] }

func words(r *rand.Rand, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = pick(r, "at", "the", "desk", "order", "market", "limited", "exchange", "overnight", "settlement", "fill", "of", "close")
	}
	return strings.Join(list, " ")
}

// batchOf makes 256 records of 1 KiB. They differ, or the processor would learn where their strings end.
func batchOf(draw func(*rand.Rand) string) (values [256][]byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range values {
		doc := draw(r) + `,"note":"`
		values[i] = []byte(doc + words(r, 400)[:max(1022-len(doc), 0)] + `"}`)
	}
	return values
}

// BenchmarkShapes filters on two fields and masks one.
func BenchmarkShapes(b *testing.B) {
	v := mustView(b, twoFields+oneMask)
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			var s Scratch
			row, values := record.Row{Op: record.OpInsert}, batchOf(shape.draw)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				row.Value = values[i%len(values)]
				if visible, err := v.Show(&s, &row); !visible {
					b.Fatal("hidden:", err)
				}
			}
		})
	}
}
