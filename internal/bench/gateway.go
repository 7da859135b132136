package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/proxy/sidecar"
)

// The users.
const (
	admin   = "admin"
	source  = "source"  // writes, signs, and reads everything
	analyst = "analyst" // reads what bench.rego lets it
)

// A gateway is "weir serve" in a process of its own.
type gateway struct {
	*child
	Bootstrap, Control string

	admin *api.Client
	// The sidecar runs in this process, since signing is the producer's cost.
	sidecar        *sidecar.Sidecar
	sidecarAddress string
}

func (in *installation) startGateway(ctx context.Context) (err error) {
	g := new(gateway)
	if g.child, err = startChild(ctx, exec.Command(in.executable, "serve", "--json", "-c", in.configFile), g); err != nil {
		return fmt.Errorf("cannot start the gateway: %w", err)
	}
	in.gateway = g
	in.say("the gateway has PID %d", g.pid())
	g.admin, err = in.control(admin)
	return err
}

func (in *installation) stopGateway() {
	g := in.gateway
	if in.gateway = nil; g == nil {
		return
	}
	if g.sidecar != nil {
		g.sidecar.Close()
	}
	if g.admin != nil {
		g.admin.Close()
	}
	g.stop()
}

func (in *installation) control(user string) (*api.Client, error) {
	return api.NewClient(in.gateway.Control, in.tls.Clone(), user, in.users[user].Password.Reveal())
}

// addUser creates a user with a source key, and with rights on all of the run's streams.
func (in *installation) addUser(ctx context.Context, name string, rights ...string) error {
	profile := &client.Profile{User: name, Password: record.Secret(rand.Text()), CA: in.users[admin].CA, SourceKey: filepath.Join(in.dir, name+".key")}
	in.users[name] = profile
	pem, err := run.GenerateKey(run.Ed25519)
	if err != nil {
		return err
	}
	if err := os.WriteFile(profile.SourceKey, pem, 0o600); err != nil {
		return err
	}
	key, err := profile.Signer()
	if err != nil {
		return err
	}
	public := api.PublicKey(key.Public())
	_, err = in.gateway.admin.CreateUser(ctx, api.CreateUser{Name: name, Password: profile.Password.Reveal(), Key: &public})
	if err == nil && len(rights) > 0 {
		_, err = in.gateway.admin.Grant(ctx, api.Rights{Rights: rights, Object: "stream:" + in.prefix + "*", Holder: "user:" + name})
	}
	return err
}

func (in *installation) profile(user string) *client.Profile {
	profile := *in.users[user]
	profile.Bootstrap = in.gateway.Bootstrap
	return &profile
}

// login is how a user's Kafka clients reach the gateway.
func (in *installation) login(user string) ([]kgo.Opt, error) {
	endpoint, err := in.profile(user).Endpoint()
	return kafka.ClientOptions(endpoint), err
}

// signing is how Kafka clients reach the gateway through the source's sidecar.
func (in *installation) signing(ctx context.Context) (_ []kgo.Opt, err error) {
	g := in.gateway
	if g.sidecar == nil {
		g.sidecar, g.sidecarAddress, err = client.StartSidecar(ctx, in.profile(source), client.SidecarOptions{Listen: anyPort}, zap.NewNop())
	}
	return []kgo.Opt{kgo.SeedBrokers(g.sidecarAddress), kgo.DisableClientMetrics()}, err
}
