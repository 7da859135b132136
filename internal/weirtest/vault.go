package weirtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/vault/api"
)

// A Vault is a HashiCorp Vault of the test's own, on loopback, with the Transit and
// key-value engines. It keeps its data on disk, so it can be stopped and started.
type Vault struct {
	Address string

	t         testing.TB
	dir       string
	root      *api.Client
	unsealKey string
	process   *exec.Cmd
}

// StartVault starts a Vault that lives as long as the test.
func StartVault(t testing.TB) *Vault {
	t.Helper()
	Need(t, "vault")
	v := &Vault{t: t, dir: t.TempDir()}
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	v.must(err)
	v.must(l.Close())
	v.Address = "http://" + l.Addr().String()
	v.must(os.WriteFile(filepath.Join(v.dir, "vault.hcl"), fmt.Appendf(nil,
		"storage \"file\" { path = %q }\nlistener \"tcp\" {\naddress = %q\ntls_disable = true\n}\ndisable_mlock = true\ndisable_clustering = true\n",
		filepath.Join(v.dir, "data"), l.Addr()), 0o600))
	v.root, err = api.NewClient(&api.Config{Address: v.Address})
	v.must(err)
	t.Cleanup(v.Stop)
	v.Start()
	v.Write("sys/mounts/transit", map[string]any{"type": "transit"})
	v.Write("sys/mounts/secret", map[string]any{"type": "kv", "options": map[string]string{"version": "2"}})
	Eventually(t, "the key-value engine", func() bool {
		_, err := v.root.Logical().Write("secret/data/ready", map[string]any{"data": map[string]any{}})
		return err == nil
	})
	return v
}

func (v *Vault) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

// Start starts and unseals a Vault that was stopped.
func (v *Vault) Start() {
	v.t.Helper()
	v.process = exec.Command("vault", "server", "-config", filepath.Join(v.dir, "vault.hcl"))
	v.process.Env = []string{"HOME=" + v.dir, "DBUS_SESSION_BUS_ADDRESS=/dev/null"}
	v.must(v.process.Start())
	Eventually(v.t, "Vault to listen", func() bool {
		_, err := v.root.Sys().SealStatus()
		return err == nil
	})
	if v.unsealKey == "" {
		made, err := v.root.Sys().Init(&api.InitRequest{SecretShares: 1, SecretThreshold: 1})
		v.must(err)
		v.unsealKey = made.Keys[0]
		v.root.SetToken(made.RootToken)
	}
	_, err := v.root.Sys().Unseal(v.unsealKey)
	v.must(err)
}

// Stop ends Vault as kill -9 does.
func (v *Vault) Stop() {
	if v.process != nil && v.process.Process != nil {
		_ = v.process.Process.Kill() // it may have exited already
		_ = v.process.Wait()
	}
	v.process = nil
}

// PID is the id of Vault's process.
func (v *Vault) PID() int { return v.process.Process.Pid }

// Write acts as Vault's administrator.
func (v *Vault) Write(path string, data map[string]any) *api.Secret {
	v.t.Helper()
	secret, err := v.root.Logical().Write(path, data)
	v.must(err)
	return secret
}

// Read acts as Vault's administrator.
func (v *Vault) Read(path string) map[string]any {
	v.t.Helper()
	secret, err := v.root.Logical().Read(path)
	if v.must(err); secret == nil {
		return nil
	}
	return secret.Data
}

// Token returns a token that lasts for a period unless it is renewed. It has the first
// policy in docs/keys.md, and with lowered the second too, for the key of this name.
func (v *Vault) Token(key, period string, lowered bool) string {
	v.t.Helper()
	page, err := os.ReadFile(filepath.Join(Root(), "docs", "keys.md"))
	v.must(err)
	policies := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(page, 2)
	name, policy := key, string(policies[0][1])
	if lowered {
		name, policy = key+"-lowered", policy+string(policies[1][1])
	}
	v.Write("sys/policies/acl/"+name, map[string]any{"policy": regexp.MustCompile(`/weir\b`).ReplaceAllString(policy, "/"+key)})
	return v.Write("auth/token/create", map[string]any{"policies": []string{name}, "period": period}).Auth.ClientToken
}
