package endtoend

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASourceSealsForAtMost250Readers(t *testing.T) {
	dir := t.TempDir()
	public := must(x509.MarshalPKIXPublicKey(must(ecdh.X25519().GenerateKey(rand.Reader)).PublicKey()))
	add := func(i int) {
		must(0, os.WriteFile(filepath.Join(dir, fmt.Sprint("reader", i, ".pub")), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o600))
	}
	for i := range 250 {
		add(i)
	}
	must(readReaders(dir))
	add(250)
	if _, err := readReaders(dir); !strings.Contains(fmt.Sprint(err), "at most 250 readers") {
		t.Error(err)
	}
}
