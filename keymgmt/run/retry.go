package run

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

const (
	// retryWindow is longer than the clients' default delivery timeouts, and shorter
	// than the gateway's default freshness. A later retry counts as a new record.
	retryWindow = 10 * time.Minute
	maxFailures = 1 << 20
)

// A fingerprint recognizes a record when its producer sends it again. It is never
// stored or sent, and only the source's own records are compared, so 128 bits of a
// fast seeded hash are enough.
type fingerprint [2]uint64

var fingerprintSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// fingerprints covers an idempotent producer's numbering too: equal records under
// another number, as in a transaction that is run again, are new ones. Other
// producers may regroup their records when they retry.
func fingerprints(place Place, records []record.Record) []fingerprint {
	prints := make([]fingerprint, len(records))
	var b []byte
	for i := range records {
		r, le := &records[i], binary.LittleEndian
		b = le.AppendUint64(b[:0], uint64(r.Timestamp))
		if p := place.Producer; p.Idempotent() {
			b = le.AppendUint32(le.AppendUint16(le.AppendUint64(b, uint64(p.ID)), uint16(p.Epoch)), uint32(p.Sequence)+uint32(i))
		}
		b = append(appendField(appendField(b, r.Key), r.Value), r.Headers.Encoded...)
		prints[i] = fingerprint{maphash.Bytes(fingerprintSeeds[0], b), maphash.Bytes(fingerprintSeeds[1], b)}
	}
	return prints
}

// A failure is a record that was signed and not acknowledged.
type failure struct {
	span  *span
	index uint32
}

type failureKey struct {
	lane lane
	fp   fingerprint
}

// failures holds equal records in the order in which they failed.
type failures struct {
	byPrint map[failureKey][]failure
	count   int
	swept   time.Time
}

func (f *failures) add(a *Attempt, now time.Time) {
	f.expire(now)
	if f.count+len(a.prints) > maxFailures {
		return // a retry is then stored again, which is better than losing it
	}
	if f.byPrint == nil {
		f.byPrint = map[failureKey][]failure{}
	}
	prints := a.prints
	for i := range a.spans {
		fresh := a.spans[i].run.Signed >= now.Add(-retryWindow).UnixMilli()
		for index := uint32(0); fresh && index < a.spans[i].run.Count; index++ {
			f.count++
			key := failureKey{a.lane, prints[index]}
			f.byPrint[key] = append(f.byPrint[key], failure{&a.spans[i], index})
		}
		prints = prints[a.spans[i].run.Count:]
	}
}

func (f *failures) take(l lane, fp fingerprint) (failure, bool) {
	if f.count == 0 {
		return failure{}, false
	}
	key := failureKey{l, fp}
	equal := f.byPrint[key]
	if len(equal) == 0 {
		return failure{}, false
	}
	if f.byPrint[key] = equal[1:]; len(equal) == 1 {
		delete(f.byPrint, key)
	}
	f.count--
	return equal[0], true
}

func (f *failures) expire(now time.Time) {
	if now.Sub(f.swept).Abs() < retryWindow/10 {
		return
	}
	f.swept, f.count = now, 0
	oldest := now.Add(-retryWindow).UnixMilli()
	for key, equal := range f.byPrint {
		f.byPrint[key] = slices.DeleteFunc(equal, func(f failure) bool { return f.span.run.Signed < oldest })
		f.count += len(f.byPrint[key])
	}
	maps.DeleteFunc(f.byPrint, func(_ failureKey, equal []failure) bool { return len(equal) == 0 })
}
