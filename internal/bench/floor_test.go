package bench

import (
	"bytes"
	"crypto/sha256"
	"testing"
)

func TestTheBareWorkReallySealsAndOpensTheRecords(t *testing.T) {
	sample := newSample(100)
	for compression := range codecs {
		w, err := newBareWork(load{Shape: Shape{100, 4 << 10}, sample: sample, compression: compression})
		check(t, err)
		b := &w.batches[1]
		for arm, opened := range map[string][]byte{Sealed: bytes.Join(b.values, nil), Signed: bytes.Join(b.values, nil), Batch: b.body} {
			w.digest, w.inflated = nil, nil
			if out := w.do(arm, Produce, b); bytes.Contains(out, []byte(clearMark)) || (len(out) < len(b.body)) != (arm == Batch) {
				t.Errorf("%s, %s: %d bytes became %d, or stayed clear", arm, compression, len(b.body), len(out))
			}
			if hashes := len(w.digest) / sha256.Size; (hashes == 2*len(b.values)-1) != (arm == Signed) {
				t.Errorf("%s: %d hashes for %d records", arm, hashes, len(b.values))
			}
			if bytes.Equal(w.inflated, b.body) != (compression != "none") {
				t.Errorf("%s, %s: %d bytes were decompressed", arm, compression, len(w.inflated))
			}
			if !bytes.Equal(w.do(arm, Consume, b), opened) {
				t.Errorf("%s, %s: opening gives other bytes", arm, compression)
			}
		}
		if w.time(Plain, Produce, 0) != 0 || w.time(Sealed, Produce, 0) <= 0 {
			t.Error("only a plain stream needs no work")
		}
	}
}
