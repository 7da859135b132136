package keystore

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

const (
	goldenPlain     = "../../testdata/keystore.pem"
	goldenProtected = "../../testdata/keystore-passphrase.pem"
	passphrase      = "correct horse"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestGoldenKeystoresHoldTheSameKeysAndArgonsMemoryIsReturned(t *testing.T) {
	c := must(decode(must(os.ReadFile(goldenProtected)), passphrase))
	var m runtime.MemStats
	if runtime.ReadMemStats(&m); m.HeapSys-m.HeapReleased > 32<<20 {
		t.Errorf("the heap still takes %d MiB", (m.HeapSys-m.HeapReleased)>>20)
	}
	if !bytes.Equal(must(encode(c, "", cost{})), must(os.ReadFile(goldenPlain))) {
		t.Error("the keys do not encode to the golden file")
	}
}

func TestKeystoreIsPrivateEncryptedAndNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "keystore")
	if err := Create(path, passphrase); err != nil {
		t.Fatal(err)
	}
	file := must(os.ReadFile(path))
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("mode %v", mode)
	}
	if bytes.Contains(must(keystoreBox.unarmor(file)), must(Open(path, passphrase)).contents().root) {
		t.Error("the root secret is in the clear")
	}
	for _, err := range []error{Create(path, ""), writeNew(path, nil)} {
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("writing again: %v", err)
		}
	}
	if !bytes.Equal(file, must(os.ReadFile(path))) || len(must(os.ReadDir(dir))) != 1 {
		t.Error("the folder has changed")
	}
}

func TestEachFaultOfAKeystoreIsNamed(t *testing.T) {
	plain, protected := must(os.ReadFile(goldenPlain)), must(os.ReadFile(goldenProtected))
	edited := func(edit func([]byte)) []byte {
		data := must(keystoreBox.unarmor(protected))
		edit(data)
		return keystoreBox.armor(data)
	}
	flipped := bytes.Clone(protected)
	flipped[500] = map[bool]byte{true: 'B', false: 'A'}[flipped[500] == 'A']
	for _, tc := range []struct {
		file       []byte
		passphrase record.Secret
		want       string
	}{
		{protected, "battery staple", "the passphrase is wrong"},
		{protected, "", "none was given"},
		{plain, passphrase, "the keystore has none"},
		{flipped, passphrase, "damaged"},
		{[]byte("listen: 9092\n"), "", "not a keystore"},
		{edited(func(b []byte) { b[0] = 2 }), passphrase, "upgrade Weir"},
		{edited(func(b []byte) { binary.BigEndian.PutUint32(b[6:], 1<<30) }), passphrase, "outside the limits"},
		{edited(func(b []byte) { b[10] = 0 }), passphrase, "outside the limits"},
	} {
		if _, err := decode(tc.file, tc.passphrase); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
	for n := range len(plain) - 1 {
		if _, err := decode(plain[:n], ""); !errors.Is(err, errTruncated) {
			t.Fatalf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestWrappedKeyOpensOnlyWithItsBindingAndLevel(t *testing.T) {
	c := must(decode(must(os.ReadFile(goldenPlain)), ""))
	c.wrapping = append(c.wrapping, wrappingKey{"secret/1", "secret", random(32)}, wrappingKey{"secret/2", "secret", random(32)})
	path := filepath.Join(t.TempDir(), "keystore")
	if err := writeNew(path, must(encode(c, "", cost{}))); err != nil {
		t.Fatal(err)
	}
	full, lowest := must(Open(path, "")), must(Open(goldenPlain, ""))
	name, wrapped, _ := full.Wrap(t.Context(), "secret", []byte("key"), []byte("here"))
	if got := must(full.Unwrap(t.Context(), name, wrapped, []byte("here"))); name != "secret/2" || string(got) != "key" {
		t.Errorf("%q under %q", got, name)
	}
	if _, err := full.Unwrap(t.Context(), name, wrapped, []byte("there")); err == nil {
		t.Error("it opened with another binding")
	}
	if _, err := lowest.Unwrap(t.Context(), name, wrapped, []byte("here")); err == nil {
		t.Error("it opened without the level's key")
	}
}

func TestStorePrintsNoSecret(t *testing.T) {
	s := must(Open(goldenPlain, ""))
	if printed := fmt.Sprintf("%+v", s); len(printed) > 600 || strings.Contains(printed, fmt.Sprintf("%d", s.contents().root)) {
		t.Errorf("it prints as %s", printed)
	}
}

func FuzzDecodedKeystoreEncodesTheSame(f *testing.F) {
	f.Add(must(keystoreBox.unarmor(must(os.ReadFile(goldenPlain)))))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(data, "")
		file := keystoreBox.armor(data)
		if c, err := decode(file, ""); err == nil && !bytes.Equal(must(encode(c, "", cost{})), file) {
			t.Error("it encodes differently")
		}
	})
}

func TestSigningKeyOfTheWrongTypeOrSizeIsNamed(t *testing.T) {
	for want, key := range map[string]any{
		"wrong type": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), "has 1024 bits": must(rsa.GenerateKey(rand.Reader, 1024)),
	} {
		c := must(decode(must(os.ReadFile(goldenPlain)), ""))
		c.signing[0].pkcs8 = must(x509.MarshalPKCS8PrivateKey(key))
		if err := new(Store).adopt(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEditsAtOnceAllLastBehindALinkAndKeepThePassphrase(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "keystore"), filepath.Join(dir, "link")
	must(0, errors.Join(writeNew(path, must(os.ReadFile(goldenProtected))), os.Symlink(path, link)))
	a, b := must(Open(link, passphrase)), must(Open(path, passphrase))
	var edits sync.WaitGroup
	edits.Go(func() { must(0, a.PruneWrapping(t.Context(), "default", 3)) })
	edits.Go(func() { must(0, b.AddLevel("secret")) })
	edits.Wait()
	c := must(decode(must(os.ReadFile(path)), passphrase))
	if len(c.wrapping) != 2 || c.wrapping[0].name != "default/3" || c.ofLevel("secret") == nil || must(os.Stat(path)).Mode() != 0o600 {
		t.Errorf("it has %d wrapping keys, from %s on", len(c.wrapping), c.wrapping[0].name)
	}
}
