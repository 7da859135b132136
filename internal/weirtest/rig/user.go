package rig

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

// A User is someone who can log in to the rig's gateway.
type User struct {
	Name    string
	Profile *client.Profile
	Key     *run.Key // its enrolled source key; the admin has none

	rig     *Rig
	control *api.Client
}

// User creates a user with a password, an enrolled source key, and rights written as
// for Grant. It may also use every group and transactional id that went through Name.
func (r *Rig) User(name string, rights ...string) *User {
	r.t.Helper()
	return r.Nobody(name).Granted(append(slices.Clip(rights), "use group:"+r.Name("*"), "use transaction:"+r.Name("*"))...)
}

// Nobody creates a user with a password and a source key, and no right at all.
func (r *Rig) Nobody(name string) *User {
	r.t.Helper()
	pem, err := run.GenerateKey(run.Ed25519)
	r.Must(err)
	path := filepath.Join(r.t.TempDir(), "source.key")
	r.Must(os.WriteFile(path, pem, 0o600))
	u := r.newUser(&client.Profile{User: name, Password: record.Secret(rand.Text()), SourceKey: path})
	u.Key, err = u.Profile.Signer()
	r.Must(err)
	public := api.PublicKey(u.Key.Public())
	_, err = r.Admin.Control().CreateUser(r.Context(), api.CreateUser{Name: name, Password: u.Profile.Password.Reveal(), Key: &public})
	r.Must(err)
	return u
}

func (r *Rig) newUser(p *client.Profile) *User {
	p.Bootstrap, p.Control, p.CA = r.Bootstrap, r.Control, r.CA
	return &User{Name: p.User, Profile: p, rig: r}
}

// Granted gives the user rights, and returns it.
func (u *User) Granted(rights ...string) *User {
	u.rig.t.Helper()
	for _, right := range rights {
		u.rig.Grant("user:"+u.Name, right)
	}
	return u
}

// At returns the same user, connecting to other replicas.
func (u *User) At(replicas ...*Replica) *User {
	var addresses []string
	for _, replica := range replicas {
		addresses = append(addresses, replica.Bootstrap)
	}
	profile := *u.Profile
	profile.Bootstrap, profile.Control = strings.Join(addresses, ","), replicas[0].Control
	return &User{Name: u.Name, Profile: &profile, Key: u.Key, rig: u.rig}
}

// Endpoint is the gateway, with the user's login.
func (u *User) Endpoint() wire.Endpoint {
	u.rig.t.Helper()
	e, err := u.Profile.Endpoint()
	u.rig.Must(err)
	return e
}

// Client returns a franz-go client that does not sign.
func (u *User) Client(opts ...kgo.Opt) *kgo.Client {
	u.rig.t.Helper()
	return u.rig.client(u.Endpoint(), opts)
}

// Sidecar starts "weir sign" for the user, in this process, and returns its address.
func (u *User) Sidecar() string {
	u.rig.t.Helper()
	sidecar, address, err := client.StartSidecar(u.rig.Context(), u.Profile, client.SidecarOptions{Listen: "127.0.0.1:0"}, zap.NewNop())
	u.rig.Must(err)
	u.rig.t.Cleanup(sidecar.Close)
	return address
}

// SidecarProcess starts the command "weir sign" for the user, and returns its address.
func (u *User) SidecarProcess(flags ...string) string {
	u.rig.t.Helper()
	cmd := u.Weir(append([]string{"sign", "--json", "--listen", "127.0.0.1:0"}, flags...)...)
	var ready struct{ Bootstrap string }
	u.rig.Must(startUntilReady(cmd, &ready))
	u.rig.t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	return ready.Bootstrap
}

// Signing returns a franz-go client behind a sidecar.
func (u *User) Signing(opts ...kgo.Opt) *kgo.Client {
	u.rig.t.Helper()
	return u.rig.client(wire.Endpoint{Seeds: []string{u.Sidecar()}}, opts)
}

// Control returns the user's client of the control API.
func (u *User) Control() *api.Client {
	u.rig.t.Helper()
	if u.control == nil {
		config, err := u.Profile.TLS()
		u.rig.Must(err)
		u.control, err = api.NewClient(u.Profile.Control, config, u.Name, u.Profile.Password.Reveal())
		u.rig.Must(err)
		u.control.Wrap(func(next http.RoundTripper) http.RoundTripper { return conforming{next.(*http.Transport), u.rig.t} })
		u.rig.t.Cleanup(u.control.Close)
	}
	return u.control
}

// Weir returns the weir command, not yet started, with the user's profile.
func (u *User) Weir(args ...string) *exec.Cmd {
	u.rig.t.Helper()
	path := filepath.Join(u.rig.t.TempDir(), "profile.yaml")
	u.rig.Must(u.Profile.Save(path))
	cmd := exec.CommandContext(u.rig.t.Context(), Binary(u.rig.t), args...)
	cmd.Env = append(os.Environ(), "WEIR_PROFILE="+path)
	return cmd
}

// Run runs the weir command as a user, and checks its exit status.
func Run(t testing.TB, u *User, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := u.Weir(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("weir %q: %v, want the status %d\n%s%s", args, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// Kcat returns kcat, not yet started, logged in as the user.
func (u *User) Kcat(args ...string) *exec.Cmd {
	u.rig.t.Helper()
	login := []string{
		"-b", u.Profile.Bootstrap, "-X", "security.protocol=SASL_SSL", "-X", "ssl.ca.location=" + u.rig.CA,
		"-X", "sasl.mechanism=SCRAM-SHA-256", "-X", "sasl.username=" + u.Name, "-X", "sasl.password=" + u.Profile.Password.Reveal(),
	}
	return exec.CommandContext(u.rig.Context(), weirtest.Need(u.rig.t, "kcat"), append(login, args...)...)
}

// JavaConfig returns the path of a properties file that logs a Java client in as the user.
func (u *User) JavaConfig(more ...string) string {
	u.rig.t.Helper()
	path := filepath.Join(u.rig.t.TempDir(), "client.properties")
	u.rig.Must(os.WriteFile(path, fmt.Appendf(nil, `bootstrap.servers=%s
security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=SCRAM-SHA-256
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="%s" password="%s";
%s
`, u.Profile.Bootstrap, u.rig.CA, u.Name, u.Profile.Password.Reveal(), strings.Join(more, "\n")), 0o600))
	return path
}
