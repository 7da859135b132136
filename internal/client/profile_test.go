package client

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

func TestASavedProfileIsPrivateWholeAndMovesWithItsFolder(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "source.pem")
	path := filepath.Join(dir, "profile.yaml")
	saved := Profile{Bootstrap: "a:1, b:2", CA: filepath.Join(dir, "tls", "ca.pem"), User: "007", Password: "*hunter: #2", SourceKey: elsewhere}
	if err := saved.Save(path); err != nil {
		t.Fatal(err)
	}
	want := "bootstrap: a:1, b:2\nca: tls/ca.pem\nuser: \"007\"\npassword: \"*hunter: #2\"\nsource_key: " + elsewhere + "\n"
	if text, mode := must(os.ReadFile(path)), must(os.Stat(path)).Mode(); string(text) != want || mode != 0o600 {
		t.Errorf("the file has mode %v and holds %q", mode, text)
	}
	if err := (&Profile{Bootstrap: "c:3"}).Save(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("saving over it gave %v", err)
	}
	if loaded := must(LoadProfile(path)); !reflect.DeepEqual(*loaded, saved) || !slices.Equal(must(loaded.seeds()), []string{"a:1", "b:2"}) {
		t.Errorf("loaded %+v", loaded)
	}
}

func TestAProfileThatCannotWorkSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                             "does not say where the gateway is",
		"bootstrap: a:1\npassword-file: x":             "line 2: unknown key \"password-file\"\nhint: did you mean \"password_file\"?",
		"bootstrap: a:1\npassword: hunter2":            "a password but no user",
		"bootstrap: a:1\ncert: x":                      `"cert" and "key" together`,
		"bootstrap: a:1\nmechanism: MD5":               "use SCRAM-SHA-256",
		"bootstrap: a:1\nuser: u":                      "no way to log in",
		"bootstrap: SASL_SSL://a:1":                    "write HOST:PORT",
		"bootstrap: a:1\nca: profile.yaml":             "holds no PEM certificate",
		"bootstrap: a:1\nuser: u\npassword_file: none": `cannot read the profile's "password_file"`,
	} {
		profile, err := LoadProfile(write(t, filepath.Join(t.TempDir(), "profile.yaml"), []byte(text)))
		if err == nil {
			_, err = profile.Endpoint()
		}
		expectError(t, err, want)
	}
}

func TestAProfileLoadsTheFilesThatItNames(t *testing.T) {
	_, cert, key := selfSigned(t)
	p := Profile{Bootstrap: "a:1", Cert: cert, Key: key}
	if endpoint := must(p.Endpoint()); endpoint.SASL != nil || len(endpoint.TLS.Certificates) != 1 || must(p.Signer()) != nil {
		t.Errorf("a certificate alone gave %+v", endpoint)
	}
	p.PasswordFile = write(t, filepath.Join(t.TempDir(), "password"), []byte("\ufeff hunter2\r\n"))
	if must(p.Secret()) != record.Secret(" hunter2") || must(p.Endpoint()).SASL.Name() != "SCRAM-SHA-256" {
		t.Error("the password file was not used")
	}
	p.SourceKey = write(t, filepath.Join(t.TempDir(), "source.pem"), must(run.GenerateKey("ed25519")))
	if must(p.Signer()) == nil {
		t.Error("the source key was not loaded")
	}
}
