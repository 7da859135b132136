package node

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
)

// mustInit copies a stand-in for the keystore, which is slow to make.
func mustInit(t *testing.T, dir string, options InitOptions) Initialized {
	t.Helper()
	options.Keystore = configIn(t, "{}")
	made, err := Init(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

// filesUnder maps every path under dir to its contents.
func filesUnder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(filepath.Join(dir, path)) // a folder has none
		files[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestInitWritesPartsThatFitTogether(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "it's #1")
	passphrase := filepath.Join(t.TempDir(), "pass: #phrase")
	if err := os.WriteFile(passphrase, []byte("open sesame\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	made, err := Init(dir, InitOptions{Upstream: []string{"a.example:1,[::1]:2"}, TopicPrefix: "__weir_t_", PassphraseFile: passphrase})
	if err != nil {
		t.Fatal(err)
	}
	c := mustLoadConfig(t, made.Config)
	if !slices.Equal(c.Upstream.Brokers, []string{"a.example:1", "[::1]:2"}) || c.Upstream.TopicPrefix != "__weir_t_" || c.Keys.PassphraseFile != passphrase {
		t.Errorf("got %+v and %+v", c.Upstream, c.Keys)
	}
	if rules, err := os.ReadDir(c.Policy.Dir); len(rules) == 0 {
		t.Errorf("there is no policy: %v", err)
	}
	profile, err := client.LoadProfile(made.Profile)
	if err != nil {
		t.Fatal(err)
	}
	name, credentials, err := c.ReadFirstAdmin()
	if err != nil || name != profile.User || !isVerifierOf(t, profile.Password.Reveal(), credentials[login.SCRAMSHA256]) {
		t.Errorf("the profile does not log in as the first admin: %v", err)
	}
	if profile.CA != made.CA || profile.Password != made.AdminPassword {
		t.Errorf("the profile is %+v, and Init returned %+v", profile, made)
	}

	for path, text := range filesUnder(t, dir) {
		if path != profileFile && strings.Contains(text, made.AdminPassword.Reveal()) || strings.Contains(text, "open sesame") {
			t.Errorf("%s holds a password", path)
		}
	}
	for _, private := range []string{keystoreFile, profileFile, firstAdminFile, caKeyFile, keyFile} {
		if info, err := os.Stat(filepath.Join(dir, private)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s is not private: %v, %v", private, info, err)
		}
	}
}

func TestInitAdvertisesANameThatItsCertificateCovers(t *testing.T) {
	for _, test := range []struct {
		options InitOptions
		want    string // advertise, broker_port_base, and the profile's two addresses
	}{
		{InitOptions{}, "127.0.0.1 9200 127.0.0.1:9192 https://127.0.0.1:9190"},
		{InitOptions{Listen: "[::1]:0", Control: "[::1]:0"}, "::1 0 [::1]:0 https://[::1]:0"},
		{InitOptions{Listen: ":19192", Control: ":19190"}, "localhost 19200 localhost:19192 https://localhost:19190"},
		{InitOptions{Listen: "192.0.2.1:9192"}, "192.0.2.1 9200 192.0.2.1:9192 https://127.0.0.1:9190"},
		{InitOptions{Listen: ":9192", Hosts: []string{"*.w.example", "w.example"}}, "w.example 9200 w.example:9192 https://127.0.0.1:9190"},
	} {
		made := mustInit(t, t.TempDir(), test.options)
		gateway := mustLoadConfig(t, made.Config).Gateway
		profile, err := client.LoadProfile(made.Profile)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %d %s %s", gateway.Advertise, gateway.BrokerPortBase, profile.Bootstrap, profile.Control); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
		trust, err := profile.TLS()
		if err != nil {
			t.Fatal(err)
		}
		served, err := tls.LoadX509KeyPair(gateway.TLS.Cert, gateway.TLS.Key)
		if err != nil {
			t.Fatal(err)
		}
		for host, want := range map[string]bool{
			gateway.Advertise: true, "broker-1.w.example": test.options.Hosts != nil, "other.example": false,
		} {
			if _, err := served.Leaf.Verify(x509.VerifyOptions{Roots: trust.RootCAs, DNSName: host}); (err == nil) != want {
				t.Errorf("%+v: verifying for %s: %v", test.options, host, err)
			}
		}
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	for _, name := range append([]string{stagingDir}, installation...) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Init(dir, InitOptions{}); !strings.Contains(fmt.Sprint(err), name) {
			t.Errorf("got %v, want an error that names %s", err, name)
		}
		if files := filesUnder(t, dir); !maps.Equal(files, map[string]string{".": "", name: "mine"}) {
			t.Errorf("the folder now holds %v", slices.Collect(maps.Keys(files)))
		}
	}
}

func TestFailedInitLeavesNothing(t *testing.T) {
	for want, options := range map[string]InitOptions{
		`"upstream.brokers" cannot be "kafka"`: {Upstream: []string{"kafka"}},
		`cannot be for "a.example:9192"`:       {Hosts: []string{"a.example:9192"}},
		"is empty":                             {PassphraseFile: configIn(t, "")},
		"absent.json":                          {Keystore: "absent.json"}, // fails after the certificates are written
	} {
		parent := t.TempDir()
		if _, err := Init(filepath.Join(parent, "a", "b"), options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if files := filesUnder(t, parent); len(files) != 1 {
			t.Errorf("after %s, there remain %v", want, slices.Collect(maps.Keys(files)))
		}
	}
}
