package run

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

const passphrase = "pässword"

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestKeysLoadAsOpensslAndCosignWriteThem(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join(shared, "keys", "*.pem")))
	if len(paths) < 17 {
		t.Fatalf("only %d keys", len(paths))
	}
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base, _, _ := strings.Cut(name, ".")
			right := ""
			if strings.Contains(name, "encrypted") {
				right = passphrase
				_, err := LoadKey(keyFile(name), "")
				wantError(t, "without a passphrase", err, "no passphrase was given")
				_, err = LoadKey(keyFile(name), "password")
				wantError(t, "with another", err, "the passphrase is wrong")
			}
			key, err := LoadKey(keyFile(name), right)
			if want := must(ParsePublicKey(keyFile(base + ".pub"))); err != nil || key.public.Scheme != want.Scheme || !bytes.Equal(key.public.DER, want.DER) {
				t.Errorf("loaded %v, %v", key, err)
			}
		})
	}
}

func TestAKeyLoadsHoweverItsFileWasSaved(t *testing.T) {
	for how, save := range map[string]func(string) string{
		"a BOM":      func(s string) string { return "\ufeff" + s },
		"CRLF":       func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"indented":   func(s string) string { return "key: |\n  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"spaced":     func(s string) string { return strings.ReplaceAll(s, "\n", "\n\n") },
		"no last LF": strings.TrimSpace,
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
	} {
		want := must(ParsePublicKey(keyFile("p256.pub"))).Fingerprint()
		if key, err := LoadKey([]byte(save(string(keyFile("p256.sec1-encrypted.pem")))), passphrase); err != nil || key.public.Fingerprint() != want {
			t.Errorf("the private key, with %s: %v", how, err)
		}
		if key, err := ParsePublicKey([]byte(save(string(keyFile("p256.pub"))))); err != nil || key.Fingerprint() != want {
			t.Errorf("the public key, with %s: %v", how, err)
		}
	}
}

func TestAFileThatHoldsNoUsableKeyIsRefusedWithItsCause(t *testing.T) {
	for name, want := range map[string]string{
		"rsa1024": "has 1024 bits", "rsa-pss": "type is RSA-PSS", "p224": "P-224 is too weak",
		"secp256k1": "type is ECDSA on secp256k1", "x25519": "type is X25519", "ed448": "type is Ed448",
	} {
		_, err := LoadKey(keyFile("refused/"+name+".pem"), "")
		wantError(t, name, err, want)
		_, err = ParsePublicKey(openssl(t, keyFile("refused/"+name+".pem"), "pkey", "-pubout"))
		wantError(t, name+", public", err, want)
	}
	whole := keyFile("rsa.pkcs8.pem")
	block, _ := pem.Decode(whole)
	for want, text := range map[string][]byte{
		"cut short":            whole[:len(whole)/2],
		"is empty":             nil,
		"not PEM":              block.Bytes,
		"holds 2 private keys": slices.Concat(whole, keyFile("p256.sec1.pem")),
		"holds no private key": keyFile("rsa.pub"),
		"the limit is":         make([]byte, maxPEMSize+1),
	} {
		_, err := LoadKey(text, "")
		wantError(t, want, err, want)
	}
}

func TestADamagedEncryptedKeyIsAnErrorAndNoPanic(t *testing.T) {
	block, _ := pem.Decode(keyFile("ed25519.pkcs8-encrypted.pem"))
	var sealed struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	must(asn1.Unmarshal(block.Bytes, &sealed))
	sealed.Data = sealed.Data[1:]
	block.Bytes = must(asn1.Marshal(sealed))
	_, err := LoadKey(pem.EncodeToMemory(block), passphrase)
	wantError(t, "a block cut short", err, "damaged")
}

func openssl(t *testing.T, stdin []byte, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(weirtest.Need(t, "openssl"), args...)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("openssl %s: %v\n%s%s", args, err, out, &complaint)
	}
	return out
}

// pkcs1Signer pads as sigstore's Vault client does, whatever it is asked.
type pkcs1Signer struct{ *rsa.PrivateKey }

func (s pkcs1Signer) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) ([]byte, error) {
	return rsa.SignPKCS1v15(nil, s.PrivateKey, crypto.SHA256, digest)
}

func pkcs1Key() *Key {
	return must(NewKey(pkcs1Signer{must(cryptoutils.UnmarshalPEMToPrivateKey(keyFile("rsa.pkcs8.pem"), nil)).(*rsa.PrivateKey)}))
}

func TestOpensslAndWeirVerifyEachOthersSignatures(t *testing.T) {
	sha256 := []string{"-digest", "sha256"}
	pss := func(salt string) []string {
		return append([]string{"-pkeyopt", "rsa_padding_mode:pss", "-pkeyopt", "rsa_pss_saltlen:" + salt}, sha256...)
	}
	for _, c := range []struct {
		key, scheme  string
		sign, verify []string
	}{
		{"rsa", RSAPSS, pss("max"), pss("32")}, {"rsa", RSAPSS, pss("digest"), pss("auto")}, {"rsa", RSAPKCS1, sha256, sha256},
		{"p256", ECDSA, sha256, sha256}, {"p384", ECDSA, sha256, sha256}, {"p521", ECDSA, sha256, sha256}, {"ed25519", Ed25519, nil, nil},
	} {
		key, records := must(LoadKey(keyFile(c.key+".pkcs8.pem"), "")), recordsOf("a")
		if c.scheme == RSAPKCS1 {
			key = pkcs1Key()
		}
		must(NewSigner("exchange", key, time.Now).Sign("quotes", plain, records))
		signed := header(records[0], record.HeaderSession)
		s := must(ParseSession(signed))
		message, signature, path := tempFile(t, s.message), tempFile(t, s.signature), filepath.Join(shared, "keys", c.key)
		openssl(t, nil, append([]string{"pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", path + ".pub", "-in", message, "-sigfile", signature}, c.verify...)...)

		theirs := openssl(t, nil, append([]string{"pkeyutl", "-sign", "-rawin", "-inkey", path + ".pkcs8.pem", "-in", message}, c.sign...)...)
		resigned := slices.Concat(signed[:len(signed)-len(s.signature)-2], []byte{byte(len(theirs) >> 8), byte(len(theirs))}, theirs)
		enrolled := PublicKey{c.scheme, must(ParsePublicKey(keyFile(c.key + ".pub"))).DER}
		if err := must(ParseSession(resigned)).Verify(enrolled); err != nil {
			t.Errorf("%s, %s: %v", c.key, c.scheme, err)
		}
		if resigned[len(resigned)-1] ^= 1; must(ParseSession(resigned)).Verify(enrolled) == nil {
			t.Errorf("%s, %s: a damaged signature verifies", c.key, c.scheme)
		}
	}
}

func TestOpensslVerifiesARunsSignature(t *testing.T) {
	records := recordsOf("a b c")
	sp := must(newSigner(&epoch).Sign("quotes", plain, records)).spans[0]
	message := sp.run.appendMessage(nil, "quotes", must(new(tree).build(&sp.run.seed, records)))
	public := tempFile(t, must(cryptoutils.MarshalPublicKeyToPEM(sp.session.private.Public())))
	openssl(t, nil, "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", public, "-in", tempFile(t, message), "-sigfile", tempFile(t, sp.run.signature[:]))
}

func tempFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// K5
func TestAnRSAKeyVerifiesOnlyByItsRecordedScheme(t *testing.T) {
	for other, key := range map[string]*Key{RSAPSS: pkcs1Key(), RSAPKCS1: must(LoadKey(keyFile("rsa.pkcs8.pem"), ""))} {
		records := recordsOf("a")
		must(NewSigner("exchange", key, time.Now).Sign("quotes", plain, records))
		must(verify(key.public, "quotes", records))
		_, err := verify(PublicKey{other, key.public.DER}, "quotes", records)
		wantError(t, key.public.Scheme, err, "enrolled for "+other)
	}
}

// A remoteSigner can be down, or hold another key than it did.
type remoteSigner struct {
	crypto.Signer
	down  bool
	calls int
}

func (s *remoteSigner) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.calls++; s.down {
		return nil, errors.New("connection refused")
	}
	return s.Signer.Sign(rand.Reader, digest, opts)
}

func TestASourceGoesOnSigningThroughAnHourWithoutItsKMS(t *testing.T) {
	now, remote := epoch, &remoteSigner{Signer: newKey(ECDSA).signer}
	s := NewSigner("exchange", must(NewKey(remote)), func() time.Time { return now })
	sign(s, plain, "first")
	for remote.down, remote.calls = true, 0; now.Sub(epoch) <= sessionLength; now = now.Add(time.Minute) {
		sign(s, plain, "a")
	}
	if most := int((sessionLength-renewAfter)/renewPause) + 1; remote.calls == 0 || remote.calls > most {
		t.Errorf("the KMS was asked %d times", remote.calls)
	}
	if _, err := s.Sign("quotes", plain, recordsOf("a")); !errors.Is(err, ErrKeyUnavailable) {
		t.Errorf("after the session's end: %v", err)
	}
	remote.down = false
	if _, got := sign(s, plain, "a"); got != "0+1#1" {
		t.Errorf("with the KMS back: %s", got)
	}
	remote.Signer, now = newKey(ECDSA).signer, now.Add(2*sessionLength)
	_, err := s.Sign("quotes", plain, recordsOf("a"))
	wantError(t, "with another key in the KMS", err, "rotated in its KMS")
}

func FuzzPEM(f *testing.F) {
	for _, name := range []string{"p256.sec1.pem", "p256.with-certificate.pem", "ed25519.pub", "p256.sec1-encrypted.pem", "refused/ed448.pem"} {
		f.Add(keyFile(name))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := LoadKey(text, ""); err == nil && key.public.Check() != nil {
			t.Error("loaded a key that cannot be enrolled")
		}
		if chain, _ := ParseCertificates(text); len(chain) > 1 && chain[0].IsCA && !chain[len(chain)-1].IsCA {
			t.Error("an authority comes before a leaf")
		}
		if key, err := ParsePublicKey(text); err == nil && key.Check() != nil {
			t.Error("read a key that cannot be enrolled")
		}
	})
}
