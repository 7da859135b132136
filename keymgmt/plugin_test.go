package keymgmt_test

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/keymgmt"
)

// TestMain makes the test binary both programs of the KMS "folder://DIR".
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "sigstore-kms-folder":
		args := must(handler.GetPluginArgs(os.Args))
		private := must(x509.ParsePKCS1PrivateKey(must(os.ReadFile(filepath.Join(args.InitOptions.KeyResourceID, "rsa")))))
		pss := must(signature.LoadRSAPSSSignerVerifier(private, crypto.SHA256, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash}))
		must(handler.Dispatch(os.Stdout, os.Stdin, args, folderSigner{pss: pss}))
	case "weir-kms-folder":
		var request folderRequest
		must(0, json.NewDecoder(os.Stdin).Decode(&request))
		answer, err := request.serve(strings.TrimPrefix(request.URI, "folder://"))
		if err != nil {
			answer = map[string]any{"error": err.Error()}
		}
		must(0, json.NewEncoder(os.Stdout).Encode(answer))
	default:
		m.Run()
	}
}

type folderSigner struct {
	kms.SignerVerifier
	pss signature.Signer
}

func (s folderSigner) PublicKey(o ...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return s.pss.PublicKey(o...)
}

func (s folderSigner) SignMessage(message io.Reader, _ ...signature.SignOption) ([]byte, error) {
	return s.pss.SignMessage(message)
}

type folderRequest struct {
	URI, Method, Name, Old, Text   string
	Version                        int
	Plaintext, Ciphertext, Binding []byte
}

// serve keeps each version of one wrapping key in a file.
func (r folderRequest) serve(dir string) (map[string]any, error) {
	file := func(version int) string { return filepath.Join(dir, fmt.Sprint("version-", version)) }
	aead := func(key []byte) cipher.AEAD { return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key)))) }
	latest := 0
	for _, name := range must(filepath.Glob(filepath.Join(dir, "version-*"))) {
		latest = max(latest, must(strconv.Atoi(strings.TrimPrefix(filepath.Base(name), "version-"))))
	}
	for latest == 0 || r.Method == "advance" && latest < r.Version {
		latest++
		must(0, os.WriteFile(file(latest), []byte(rand.Text() + rand.Text())[:32], 0o600))
	}
	anchor, _ := os.ReadFile(filepath.Join(dir, "anchor-"+r.Name))
	switch r.Method {
	case "wrap":
		return map[string]any{"key": "only", "version": latest, "ciphertext": aead(must(os.ReadFile(file(latest)))).Seal(nil, nil, r.Plaintext, r.Binding)}, nil
	case "unwrap":
		key, err := os.ReadFile(file(r.Version))
		if err == nil {
			key, err = aead(key).Open(nil, nil, r.Ciphertext, r.Binding)
		}
		return map[string]any{"plaintext": key}, err
	case "advance":
		return map[string]any{"version": latest}, nil
	case "prune":
		for version := range r.Version {
			must(0, os.RemoveAll(file(version)))
		}
		return map[string]any{}, nil
	case "read_anchor":
		return map[string]any{"text": string(anchor)}, nil
	case "write_anchor":
		if string(anchor) != r.Old {
			return map[string]any{"code": "conflict"}, nil
		}
		return map[string]any{}, os.WriteFile(filepath.Join(dir, "anchor-"+r.Name), []byte(r.Text), 0o600)
	}
	return map[string]any{"code": "unsupported"}, nil
}

// installPlugins puts the programs on an otherwise empty PATH, and returns a new key's URI.
func installPlugins(t *testing.T, bits int, programs ...string) string {
	dir := t.TempDir()
	for _, program := range programs {
		check(t, os.Symlink(must(os.Executable()), filepath.Join(dir, program+"-kms-folder")))
	}
	t.Setenv("PATH", dir)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	check(t, os.WriteFile(filepath.Join(dir, "rsa"), x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, bits))), 0o600))
	return "folder://" + dir
}

func TestPluginsSignWrapAnchorAndErase(t *testing.T) {
	ctx := t.Context()
	provider := must(keymgmt.OpenKMS(ctx, installPlugins(t, 2048, "sigstore", "weir"), keymgmt.VaultSettings{}))
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: provider, Anchors: []keymgmt.Anchor{provider.(keymgmt.Anchor)}}
	ring := open(t, c)
	keys := must(ring.SubjectKeys(ctx, quotes, subjects(2)))
	short := logOf(t, entries(t, c.Log)...)
	must(ring.Destroy(ctx, "admin", keymgmt.Selection{Subject: []byte("customer-0")}, 0))
	check(t, ring.Tend(ctx))
	wantNoCopy(t, c.Log, provider, keys[0])
	check(t, c.Anchors[0].UpdateAnchor(ctx, "keys", func([]byte) []byte { return must(ring.Mark().MarshalText()) }))
	wantOpen(t, open(t, c), keys[1])
	c.Log = short
	if _, err := keymgmt.Open(ctx, c); !errors.Is(err, keymgmt.ErrShort) {
		t.Errorf("a short log: %v", err)
	}
}

func TestMissingPluginAndWeakKeyAreNamed(t *testing.T) {
	for has, lacks := range map[string]string{"weir": "sigstore", "sigstore": "weir"} {
		_, err := keymgmt.OpenKMS(t.Context(), installPlugins(t, 1024, has), keymgmt.VaultSettings{})
		wantError(t, err, "put the plug-in "+lacks+"-kms-folder on the PATH")
	}
	_, err := keymgmt.OpenKMS(t.Context(), "../bin/sh://key", keymgmt.VaultSettings{})
	wantError(t, err, "not a KMS URI")
	weak := must(keymgmt.OpenKMS(t.Context(), installPlugins(t, 1024, "sigstore", "weir"), keymgmt.VaultSettings{}))
	wantError(t, keymgmt.CheckProvider(t.Context(), weak), "has 1024 bits, and needs at least 2048")
}
