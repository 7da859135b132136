package bench

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// Sizes as docs/formats.md has them, for a record with no key, headers or label.
const (
	batchHeader = 61
	prefixSize  = 28 // of an envelope
	bindingSize = 50 // its associated data
	saltSize    = 16
	leafHead    = 1 + saltSize + 1 + 4*4 // what is hashed ahead of a value
	signedSize  = 128                    // about what a run's signature covers
	// bareBatches are gone through in turn: few enough to stay in the cache, as bytes that have just arrived do.
	bareBatches = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A bareBatch is one batch in each of the forms that it takes.
type bareBatch struct {
	values [][]byte
	body   []byte // the values, framed as records
	sent   []byte // the body as the producer compressed it
	codec  wire.Codec

	sealed    [][]byte // each value's ciphertext
	envelopes []byte   // all of them, with their prefixes
	block     []byte   // the body, compressed and sealed
}

// bareWork is the cryptography, checksums and compression that a load's records need, and
// nothing else: no parsing, no copying, no policy.
type bareWork struct {
	batches []bareBatch

	mac, sha  hash.Hash
	public    ed25519.PublicKey
	signature []byte

	zeros                          [signedSize]byte // stands in for salts, associated data and the like
	nonce                          [12]byte
	key                            [sha256.Size]byte
	out, scratch, inflated, digest []byte
	checksum                       uint32
}

func newBareWork(l load) (*bareWork, error) {
	w := &bareWork{mac: hmac.New(sha256.New, make([]byte, 32)), sha: sha256.New()}
	private := ed25519.NewKeyFromSeed(w.key[:])
	w.public, w.signature = private.Public().(ed25519.PublicKey), ed25519.Sign(private, w.zeros[:])
	compressor, err := kgo.DefaultCompressor(codecs[l.compression])
	if err != nil {
		return nil, err
	}
	for n := range bareBatches {
		var b bareBatch
		var records []record.Record
		for i := range l.perBatch() {
			value := l.sample.values[(n*l.perBatch()+i)%len(l.sample.values)]
			b.values, records = append(b.values, value), append(records, record.Record{Value: value})
		}
		b.body = wire.AppendProduced(nil, wire.NoProducer, wire.Uncompressed, records)[batchHeader:]
		if b.sent = b.body; compressor != nil {
			sent, codec := compressor.Compress(new(bytes.Buffer), b.body)
			b.sent, b.codec = sent, wire.Codec(codec)
		}
		b.block, b.envelopes = bytes.Clone(w.sealBlock(&b)), bytes.Clone(w.sealRecords(&b))
		for rest := b.envelopes; len(rest) > 0; {
			size := prefixSize + l.Record + aes.BlockSize
			b.sealed, rest = append(b.sealed, rest[prefixSize:size]), rest[size:]
		}
		w.batches = append(w.batches, b)
	}
	return w, nil
}

// time is the CPU that an arm's bare work takes, in nanoseconds a record.
func (w *bareWork) time(arm, direction string, atLeast time.Duration) float64 {
	if arm == Plain {
		return 0
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	round := func() (records int) {
		for i := range w.batches {
			w.do(arm, direction, &w.batches[i])
			records += len(w.batches[i].values)
		}
		return records
	}
	round() // fills the caches
	records, began := 0, threadCPU()
	for until := time.Now().Add(atLeast); records == 0 || time.Now().Before(until); {
		records += round()
	}
	return float64(threadCPU()-began) / float64(records)
}

func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // every thread has this clock
	return time.Duration(t.Nano())
}

// do takes one batch from the checksum of what comes in to the checksum of what goes out, which it returns.
func (w *bareWork) do(arm, direction string, b *bareBatch) (out []byte) {
	switch {
	case direction == Consume && arm == Batch:
		w.check(b.block)
		w.scratch = must(w.subkey().Open(w.scratch[:0], w.numbered(0), b.block, w.zeros[:bindingSize]))
		w.out = must(wire.Zstd.Decompress(w.out[:0], w.scratch, maxInflated))
	case direction == Consume:
		w.check(b.envelopes)
		w.openRecords(b)
	case arm == Batch:
		w.receive(b)
		w.sealBlock(b)
	case arm == Sealed:
		w.receive(b)
		w.sealRecords(b)
	default:
		w.receive(b)
		w.verify(b)
		w.sealRecords(b)
	}
	w.check(w.out)
	return w.out
}

func (w *bareWork) check(batch []byte) { w.checksum = crc32.Checksum(batch, castagnoli) }

func (w *bareWork) receive(b *bareBatch) {
	if w.check(b.sent); b.codec != wire.Uncompressed {
		w.inflated = must(b.codec.Decompress(w.inflated[:0], b.sent, maxInflated))
	}
}

// subkey is HKDF-Expand for one block, and AES-GCM's setup.
func (w *bareWork) subkey() cipher.AEAD {
	w.mac.Reset()
	w.mac.Write(w.zeros[:2*saltSize])
	return must(cipher.NewGCM(must(aes.NewCipher(w.mac.Sum(w.key[:0])))))
}

func (w *bareWork) numbered(i int) []byte {
	binary.BigEndian.PutUint32(w.nonce[8:], uint32(i))
	return w.nonce[:]
}

func (w *bareWork) sealRecords(b *bareBatch) []byte {
	aead := w.subkey()
	w.out = w.out[:0]
	for i, value := range b.values {
		w.out = append(w.out, w.zeros[:prefixSize]...)
		if need := len(w.out) + len(value) + aead.Overhead(); need > cap(w.out) {
			w.out = append(make([]byte, 0, 2*need), w.out...) // Seal would grow it by just what it needs
		}
		w.out = aead.Seal(w.out, w.numbered(i), value, w.zeros[:bindingSize])
	}
	return w.out
}

func (w *bareWork) openRecords(b *bareBatch) {
	aead := w.subkey()
	w.out = w.out[:0]
	for i, sealed := range b.sealed {
		w.out = must(aead.Open(w.out, w.numbered(i), sealed, w.zeros[:bindingSize]))
	}
}

func (w *bareWork) sealBlock(b *bareBatch) []byte {
	w.scratch = wire.Zstd.Compress(w.scratch[:0], b.body)
	w.out = w.subkey().Seal(w.out[:0], w.numbered(0), w.scratch, w.zeros[:bindingSize])
	return w.out
}

// verify draws the salts, builds the Merkle tree, and checks one signature.
func (w *bareWork) verify(b *bareBatch) {
	w.scratch = append(w.scratch[:0], make([]byte, saltSize*len(b.values))...)
	cipher.NewCTR(must(aes.NewCipher(w.key[:])), w.zeros[:aes.BlockSize]).XORKeyStream(w.scratch, w.scratch)
	w.digest = w.digest[:0]
	for _, value := range b.values {
		w.sha.Reset()
		w.sha.Write(w.zeros[:leafHead])
		w.sha.Write(value)
		w.digest = w.sha.Sum(w.digest)
	}
	// However it is shaped, a tree has one node fewer than it has leaves.
	for i := range len(b.values) - 1 {
		node := [1 + 2*sha256.Size]byte{1}
		copy(node[1:], w.digest[2*i*sha256.Size:])
		sum := sha256.Sum256(node[:])
		w.digest = append(w.digest, sum[:]...)
	}
	if !ed25519.Verify(w.public, w.zeros[:], w.signature) {
		panic("bench: a signature of its own does not verify")
	}
}

// must is for primitives that are given only what this file made.
func must[T any](v T, err error) T {
	if err != nil {
		panic("bench: " + err.Error())
	}
	return v
}
