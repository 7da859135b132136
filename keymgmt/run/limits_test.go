package run

import (
	"crypto/rsa"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestASourcesRSAKeyHasFrom2048To8192Bits(t *testing.T) {
	for bits, taken := range map[uint]bool{2047: false, 2048: true, 8192: true, 8193: false} {
		if _, err := schemesFor(&rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), bits-1), E: 65537}); (err == nil) != taken {
			t.Errorf("%d bits: %v", bits, err)
		}
	}
}

func TestASessionPastItsLimitsIsRefused(t *testing.T) {
	header := func(lasts time.Duration, signature int) []byte {
		var s Session
		b := append([]byte{version}, s.ID[:]...)
		b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, 0), uint64(lasts.Milliseconds()))
		b = slices.Concat(b, s.runKey[:], s.signedBy[:], []byte{0, 1, 's'})
		return append(binary.BigEndian.AppendUint16(b, uint16(signature)), make([]byte, signature)...)
	}
	must(ParseSession(header(24*time.Hour, 1024)))
	for want, header := range map[string][]byte{"and 24h": header(24*time.Hour+time.Millisecond, 64), "the limit is 4096": header(time.Hour, 4096)} {
		if _, err := ParseSession(header); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
