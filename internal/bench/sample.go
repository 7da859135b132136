package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	// sampleBytes is enough that no batch holds a value twice, which would flatter compression.
	sampleBytes = 4 << 20
	// Every value begins with its index plus firstID, which always takes six digits.
	idPrefix = `{"id":`
	firstID  = 100_000
	idDigits = 6
	// clearMark is in every value, and so in no encrypted one.
	clearMark = `"trader":"`
)

var (
	words = strings.Fields(`order filled partly cancelled limit market stop client desk venue after before opening closing auction
		spread narrow wide volume heavy light review pending settled broker asked called confirmed price moved against hedge
		position reduced raised overnight margin account transfer delayed manual check approved risk block sweep routed dark
		pool quote stale refreshed halted resumed news earnings dividend split index rebalance the a for with by at on was not`)
	traders = strings.Fields("amara bjorn chen dalia emeka farid greta hiro ines jonas kavya luis mei noor oskar priya")
	nouns   = strings.Fields("account venue comment fee session reference status quantity reason created desk limit origin route memo settled")
)

// A sample is seeded, flat JSON values of one size. Producers send them round and round.
type sample struct {
	values [][]byte
	// masked is what the filtered reader is to get of each value: nil for every second one.
	masked [][]byte
}

func newSample(size int) *sample {
	random, s := rand.New(rand.NewPCG(1, uint64(size))), new(sample)
	for i := range max(sampleBytes/size, 16) &^ 1 {
		// The fields that the filter and the mask need come last, behind all the rest.
		trader, region := pick(random, traders), []string{"east", "west"}[i%2]
		tail := func(trader string) string { return fmt.Sprintf(`,%s%s","region":"%s"}`, clearMark, trader, region) }
		head := fmt.Appendf(make([]byte, 0, size), `%s%d,"price":%.2f`, idPrefix, firstID+i, 1000*random.Float64())
		head = appendFields(head, random, size-len(tail(trader)))
		var masked []byte
		if region == "east" {
			masked = append(bytes.Clone(head), tail("***")...)
		}
		s.values, s.masked = append(s.values, append(head, tail(trader)...)), append(s.masked, masked)
	}
	return s
}

// appendFields adds fields of several kinds until value has exactly size bytes.
func appendFields(value []byte, random *rand.Rand, size int) []byte {
	const last = `,"note":"`
	for n := 0; ; n++ {
		field := fmt.Appendf(nil, `,"%s_%d":`, nouns[n%len(nouns)], n/len(nouns)+1)
		switch n % 6 {
		case 0:
			field = fmt.Appendf(field, "%d", random.IntN(10_000_000))
		case 1:
			field = fmt.Appendf(field, `"%016x"`, random.Uint64())
		case 3:
			field = fmt.Appendf(field, `"2025-03-%02dT%02d:%02d:%02dZ"`, 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(60))
		default:
			field = append(appendText(append(field, '"'), random, 20+random.IntN(80)), '"')
		}
		if len(value)+len(field)+len(last)+1 > size {
			value = append(value, last...)
			return append(appendText(value, random, size-len(value)-1), '"')
		}
		value = append(value, field...)
	}
}

func appendText(dst []byte, random *rand.Rand, size int) []byte {
	var text []byte
	for len(text) < size {
		text = append(append(text, pick(random, words)...), ' ')
	}
	return append(dst, text[:size]...)
}

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }

// identify returns the index of value among expected, or -1 if it is none of them.
func identify(value []byte, expected [][]byte) int {
	if len(value) < len(idPrefix)+idDigits {
		return -1
	}
	id := 0
	for _, digit := range value[len(idPrefix):][:idDigits] {
		id = 10*id + int(digit-'0')
	}
	if id -= firstID; id < 0 || id >= len(expected) || !bytes.Equal(value, expected[id]) {
		return -1
	}
	return id
}

// A tally tells one set of a sample's values from another, in any order.
type tally struct{ records, sum int }

func (t *tally) add(index int) { t.records, t.sum = t.records+1, t.sum+index }

func (t tally) plus(other tally) tally { return tally{t.records + other.records, t.sum + other.sum} }
