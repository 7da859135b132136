package policies

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

// A fileSet is a bundle's text, by name.
type fileSet map[string]string

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (files fileSet) tarball() []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sure(0, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		sure(io.WriteString(w, files[name]))
	}
	sure(0, errors.Join(w.Close(), zipper.Close()))
	return packed.Bytes()
}

func untarred(tarball []byte) fileSet {
	files, r := fileSet{}, tar.NewReader(sure(gzip.NewReader(bytes.NewReader(tarball))))
	for header, _ := r.Next(); header != nil; header, _ = r.Next() {
		files[header.Name] = string(sure(io.ReadAll(r)))
	}
	return files
}

func loadBundle(t testing.TB, config Config) (*Engine, error) {
	config.Catalog = func() *catalog.State { return noCatalog }
	return Load(t.Context(), config)
}

var noCatalog = catalog.Empty()

func allows(e *Engine, name string, right record.Right, object string) bool {
	return e.Allow(record.NewPrincipal(record.Identity{Name: name, Login: record.ByPassword}), right, sure(record.ParseObject(object))).Allowed
}

func wantRefusal(t *testing.T, what string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want an error with %q", what, err, words)
	}
}

func keyPair(key crypto.Signer) (private, public []byte) {
	return sure(cryptoutils.MarshalPrivateKeyToPEM(key)), sure(cryptoutils.MarshalPublicKeyToPEM(key.Public()))
}

func newKeyPair() (private, public []byte) {
	return keyPair(sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
}

// wantOPASource checks an engine that was loaded from testdata/opa/source, in any form.
func wantOPASource(t *testing.T, e *Engine) {
	t.Helper()
	if !allows(e, "ann", record.Read, "stream:orders") || allows(e, "bob", record.Read, "stream:orders") ||
		!allows(e, "bob", record.Insert, "stream:logs.web") || allows(e, "bob", record.Insert, "stream:orders") {
		t.Error("the bundle's rules do not decide")
	}
}

func TestBundleThatOPASignedIsAcceptedAndNoAlterationOfIt(t *testing.T) {
	key, signed := sure(os.ReadFile("testdata/opa/key.pub")), sure(os.ReadFile("testdata/opa/signed.tar.gz"))
	e := sure(loadBundle(t, Config{Dir: "testdata/opa/signed.tar.gz", VerificationKeys: key}))
	wantOPASource(t, e)
	if !strings.HasPrefix(e.Bundle(), "r7@") || !e.Status().Verified {
		t.Errorf("status %+v", e.Status())
	}

	replace := func(name, old, with string) func(fileSet) {
		return func(f fileSet) { f[name] = strings.Replace(f[name], old, with, 1) }
	}
	for words, alter := range map[string]func(fileSet){
		"rules.rego: the file was changed":   replace("/weir/rules.rego", "read", "drop"),
		"data.json: the file was changed":    replace("/data.json", "orders", "ledger"),
		".manifest: the file was changed":    replace("/.manifest", "r7", "r8"),
		"authz.rego: the file was removed":   func(f fileSet) { delete(f, "/kafka/authz.rego") },
		"more.rego: the signature does not":  func(f fileSet) { f["/more.rego"] = openToA },
		"users.yaml: the signature does not": func(f fileSet) { f["/users.yaml"] = "users: {a: {roles: [admin]}}" },
		`"weir/rules.rego" twice`:            func(f fileSet) { f["./weir/rules.rego"] = openToA },
		"it is not signed":                   func(f fileSet) { delete(f, "/.signatures.json") },
		"exactly one signature":              func(f fileSet) { f["/.signatures.json"] = "{}" },
		"delta bundle":                       func(f fileSet) { f["/patch.json"] = "{}" },
		"no verification key": func(f fileSet) {
			claims := strings.Split(f["/.signatures.json"], ".")[1]
			f["/.signatures.json"] = `{"signatures": ["eyJhbGciOiJub25lIn0.` + claims + `."]}` // "alg": "none"
		},
	} {
		files := untarred(signed)
		alter(files)
		_, err := loadBundle(t, Config{Archive: files.tarball(), VerificationKeys: key})
		wantRefusal(t, "an altered bundle", err, words)
	}

	private, other := newKeyPair()
	for words, config := range map[string]Config{
		"no verification key": {VerificationKeys: other},
		"another scope":       {VerificationKeys: key, Scope: "prod"},
		"holds a private key": {VerificationKeys: private},
		"holds no public key": {VerificationKeys: []byte{}},
	} {
		config.Archive = signed
		_, err := loadBundle(t, config)
		wantRefusal(t, "the wrong trust", err, words)
	}
	wantOPASource(t, sure(loadBundle(t, Config{Archive: signed, VerificationKeys: slices.Concat(other, key)})))
}

func TestSignedBundleMayBeUnpackedIntoAFolder(t *testing.T) {
	s, key := newSite(t), sure(os.ReadFile("testdata/opa/key.pub"))
	for name, text := range untarred(sure(os.ReadFile("testdata/opa/signed.tar.gz"))) {
		s.write(name, text)
	}
	wantOPASource(t, sure(loadBundle(t, Config{Dir: s.dir, VerificationKeys: key})))
	s.write("more.rego", openToA)
	_, err := loadBundle(t, Config{Dir: s.dir, VerificationKeys: key})
	wantRefusal(t, "a file beside them", err, "does not cover")
}

func TestBuiltBundleVerifiesUnderEachKindOfKeyAndDecidesAsItsFolder(t *testing.T) {
	source := sure(loadBundle(t, Config{Dir: "testdata/opa/source"}))
	_, edwards, _ := ed25519.GenerateKey(rand.Reader)
	for _, key := range []crypto.Signer{sure(rsa.GenerateKey(rand.Reader, 2048)), sure(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), edwards} {
		private, public := keyPair(key)
		tarball, name, err := source.Build(BuildOptions{Revision: "v2", SigningKey: private, Scope: "prod"})
		if err != nil {
			t.Fatal(err)
		}
		e := sure(loadBundle(t, Config{Archive: tarball, VerificationKeys: public, Scope: "prod"}))
		if wantOPASource(t, e); e.Bundle() != name || !strings.HasPrefix(name, "v2@") {
			t.Errorf("built as %q, and loaded as %q", name, e.Bundle())
		}
		_, err = loadBundle(t, Config{Archive: tarball, VerificationKeys: public})
		wantRefusal(t, "no scope", err, "another scope")
	}
	first, _, _ := source.Build(BuildOptions{})
	if second, _, _ := source.Build(BuildOptions{}); len(first) == 0 || !bytes.Equal(first, second) {
		t.Error("two builds of one folder differ")
	}
	_, _, err := source.Build(BuildOptions{Revision: "v\x1b[2J"})
	wantRefusal(t, "a revision with an escape", err, "printable")
}

// opaCommand builds OPA's own command, at the version that Weir embeds.
func opaCommand(t *testing.T) func(args ...string) {
	weirtest.Slow(t)
	const module = "github.com/open-policy-agent/opa"
	version := sure(exec.Command("go", "list", "-m", "-f", "{{.Version}}", module).Output())
	bin := t.TempDir()
	install := exec.Command("go", "install", module+"@"+strings.TrimSpace(string(version)))
	install.Env = append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("cannot build opa: %v\n%s", err, out)
	}
	return func(args ...string) {
		t.Helper()
		if out, err := exec.Command(filepath.Join(bin, "opa"), args...).CombinedOutput(); err != nil {
			t.Fatalf("opa %q: %v\n%s", args, err, out)
		}
	}
}

func TestOPAAndWeirAcceptEachOthersSignedBundles(t *testing.T) {
	opa, s := opaCommand(t), newSite(t)
	at := func(name string) string { return filepath.Join(s.dir, name) }
	rsaKey := sure(rsa.GenerateKey(rand.Reader, 2048))
	for algorithm, key := range map[string]crypto.Signer{"RS256": rsaKey, "PS384": rsaKey, "ES256": sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} {
		private, public := keyPair(key)
		s.write("key.pem", string(private))
		s.write("key.pub", string(public))
		s.write("claims.json", `{"scope": "prod"}`)
		opa("build", "-b", "testdata/opa/source", "--signing-key", at("key.pem"), "--signing-alg", algorithm, "--claims-file", at("claims.json"), "-o", at("opa.tar.gz"))
		e := sure(loadBundle(t, Config{Dir: at("opa.tar.gz"), VerificationKeys: public, Scope: "prod"}))
		if wantOPASource(t, e); algorithm == "PS384" {
			continue
		}
		tarball, _, err := e.Build(BuildOptions{SigningKey: private, Scope: "prod"})
		s.must(err)
		s.write("weir.tar.gz", string(tarball))
		opa("build", "-b", at("weir.tar.gz"), "--verification-key", at("key.pub"), "--signing-alg", algorithm, "--scope", "prod", "-o", at("again.tar.gz"))
	}
}

func TestNameChangesWithTheRulesAndSurvivesPacking(t *testing.T) {
	name := func(files fileSet) string { return sure(loadBundle(t, Config{Archive: files.tarball()})).Bundle() }
	const manifest = `{"revision": "v1"}`
	a := name(fileSet{"a.rego": openToA, ".manifest": manifest})
	if b := name(fileSet{"a.rego": openToB, ".manifest": manifest}); a == b {
		t.Errorf("two bundles that claim one revision are both %q", a)
	}
	if again := name(fileSet{"./a.rego": openToA, "/.manifest": manifest, "README.md": "hello", "a_test.rego": "package t", "._a.rego": "\x00"}); again != a {
		t.Errorf("the same rules are %q and %q", a, again)
	}
	folder := sure(loadBundle(t, Config{Dir: "testdata/opa/source"}))
	tarball, want, _ := folder.Files()
	if got := sure(loadBundle(t, Config{Archive: tarball})).Bundle(); got != want {
		t.Errorf("the folder is %q, and its archived copy %q", want, got)
	}
}

func TestReplacedTarballTakesEffectAndACutOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.dir = filepath.Join(s.dir, "bundle.tar.gz")
		s.write("", string(fileSet{"a.rego": openToA}.tarball()))
		go s.load().Watch(t.Context())

		next := fileSet{"b.rego": openToB}.tarball()
		s.write("", string(next[:len(next)-4]))
		s.after(5*time.Second, "a")
		s.expectEvent(record.Fault, "damaged or cut short")
		if s.Status().Problem == "" {
			t.Error("the status hides the problem")
		}
		s.write("", string(next))
		s.after(time.Second, "b")
		s.expectEvent(record.Changed, s.Bundle())
		if problem := s.Status().Problem; problem != "" {
			t.Errorf("the status still says %q", problem)
		}
	})
}

func TestBundleDecidesNothingUntilItIsArchived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.write("a.rego", openToA)
		var down atomic.Bool
		var archived []string
		s.Engine = sure(loadBundle(t, Config{Dir: s.dir, Activating: func(_ context.Context, _ string, tarball []byte) error {
			if down.Load() {
				return errors.New("the broker is down")
			}
			archived = append(archived, untarred(tarball)["a.rego"])
			return nil
		}}))
		go s.Watch(t.Context())
		down.Store(true)
		s.write("a.rego", openToB)
		s.after(5*time.Second, "a")
		down.Store(false)
		s.after(5*time.Second, "b")
		if !slices.Equal(archived, []string{openToA, openToB}) {
			t.Errorf("archived %q", archived)
		}
	})
}
