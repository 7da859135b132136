package run

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

// BenchmarkVerify sets a run of 16 KiB against its floor: as many blocks of SHA-256 in one
// call, and one Ed25519 verification.
func BenchmarkVerify(b *testing.B) {
	for _, size := range []int{100, 1024} {
		now := epoch
		records := recordsOf(strings.Repeat(strings.Repeat("v", size)+" ", 16<<10/size))
		must(newSigner(&now).Sign("quotes", plain, records))
		s, r, v := must(ParseSession(header(records[0], record.HeaderSession))), new(Run), new(Verifier)
		if err := r.Parse(header(records[0], record.HeaderRun)); err != nil {
			b.Fatal(err)
		}
		if err := v.Verify(s, r, "quotes", records); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprintf("%d B/run", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := v.Verify(s, r, "quotes", records); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprintf("%d B/floor", size), func(b *testing.B) {
			const padding, nodeBlocks = 9, 2
			leafBlocks := (len(v.tree.scratch) + size + padding + sha256.BlockSize - 1) / sha256.BlockSize
			blocks := make([]byte, sha256.BlockSize*(leafBlocks*len(records)+nodeBlocks*(len(records)-1)))
			for b.Loop() {
				sha256.Sum256(blocks)
				if !ed25519.Verify(s.runKey[:], v.message, r.signature[:]) {
					b.Fatal("not verified")
				}
			}
		})
	}
}
