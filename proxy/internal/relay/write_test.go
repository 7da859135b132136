package relay

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
)

// randomParts returns parts of these sizes, and all of them joined.
func randomParts(sizes ...int) (parts net.Buffers, whole []byte) {
	random := rand.NewChaCha8([32]byte{1})
	for _, size := range sizes {
		part := make([]byte, size)
		_, _ = random.Read(part)
		parts, whole = append(parts, part), append(whole, part...)
	}
	return parts, whole
}

func TestChunksAreFullAndMakeUpTheFrame(t *testing.T) {
	for _, sizes := range [][]int{
		{1}, {chunk - 1}, {chunk}, {chunk + 1}, {3 * chunk}, {chunk - 1, 1, 1}, {chunk, chunk}, {10, 0, 2 * chunk, 7, chunk / 2, chunk / 2, 3},
	} {
		parts, whole := randomParts(sizes...)
		var sent bytes.Buffer
		for len(parts) > 0 {
			var next net.Buffers
			next, parts = cutChunk(parts)
			want := min(chunk, len(whole)-sent.Len())
			if n, _ := next.WriteTo(&sent); int(n) != want || n == 0 { // writing empties next, which must not harm the rest
				t.Fatalf("%v: a chunk has %d bytes, want %d", sizes, n, want)
			}
		}
		if !bytes.Equal(sent.Bytes(), whole) {
			t.Errorf("%v: the chunks are not the frame", sizes)
		}
	}
}

// A tap notes the size of each write.
type tap struct {
	net.Conn
	writes []int
	broken error
}

func (t *tap) Write(p []byte) (int, error) {
	if t.broken != nil {
		return 0, t.broken
	}
	t.writes = append(t.writes, len(p))
	return t.Conn.Write(p)
}

// corked returns a connection with a cork beneath its TLS, and a function that ends it and returns what its peer read.
func corked(t *testing.T) (*tls.Conn, *tap, func() []byte) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(nil, &x509.Certificate{SerialNumber: big.NewInt(1)}, new(x509.Certificate), key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	read := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(tls.Client(far, &tls.Config{InsecureSkipVerify: true}))
		read <- all
	}()
	beneath := &tap{Conn: near}
	secured := tls.Server(&cork{Conn: beneath}, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}})
	if err := secured.Handshake(); err != nil {
		t.Fatal(err)
	}
	return secured, beneath, func() []byte {
		near.Close()
		return <-read
	}
}

func TestACorkSendsAChunkInOneWriteAndHoldsNothingBack(t *testing.T) {
	secured, beneath, end := corked(t)
	var want []byte
	for _, c := range []struct {
		sizes  []int
		writes int
	}{{[]int{60, chunk - 70, 10}, 1}, {[]int{100}, 1}, {[]int{60, 5000, 10}, 1}, {[]int{60, 3 * chunk}, 3}, {[]int{1}, 1}} {
		parts, whole := randomParts(c.sizes...)
		beneath.writes, want = nil, slices.Concat(want, whole)
		if err := writeTogether(secured, parts); err != nil || len(beneath.writes) != c.writes {
			t.Errorf("%v is written as %v: %v", c.sizes, beneath.writes, err)
		}
	}
	if got := end(); !bytes.Equal(got, want) {
		t.Errorf("the peer reads %d bytes, which are not the %d that were sent", len(got), len(want))
	}
}

func TestACorkTellsOfAWriteThatFails(t *testing.T) {
	for _, size := range []int{5000, 3 * chunk} { // as it is released, and while it is held
		secured, beneath, _ := corked(t)
		beneath.broken = errors.New("broken")
		parts, _ := randomParts(60, size)
		if err := writeTogether(secured, parts); !errors.Is(err, beneath.broken) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
