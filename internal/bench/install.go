package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

//go:embed bench.rego
var policy []byte

const (
	anyPort        = "127.0.0.1:0"
	cleanupTimeout = time.Minute
)

// An installation is a throwaway Weir on the cluster that is measured.
type installation struct {
	progress   io.Writer
	executable string
	dir        string
	prefix     string // random, and in the name of each of its topics
	topics     int    // how many were named

	embedded *embedded.Broker
	upstream wire.Endpoint
	cluster  *kafka.Cluster
	brokers  map[int32]string // addresses by id

	config     *node.Config
	configFile string
	tls        *tls.Config // trusts the certificate that the gateway, relay and peers serve
	users      map[string]*client.Profile
	gateway    *gateway
}

func (in *installation) say(format string, args ...any) {
	fmt.Fprintf(in.progress, format+"\n", args...)
}

func (in *installation) install(ctx context.Context, o *Options) (err error) {
	in.executable, in.prefix = o.Executable, "weir-bench-"+strings.ToLower(rand.Text()[:10])+"-"
	upstream := o.Upstream
	if len(upstream.Brokers) == 0 {
		if in.embedded, err = embedded.Start(embedded.Options{}); err != nil {
			return err
		}
		upstream.Brokers = in.embedded.Addrs()
	}
	if err := in.connect(ctx, upstream); err != nil {
		return err
	}
	if in.dir, err = os.MkdirTemp(o.tempDir, "weir-bench-"); err != nil {
		return err
	}
	in.say("the topics of this run have %q in their names", in.prefix)
	made, err := node.Init(in.dir, node.InitOptions{
		Upstream: upstream.Brokers, Listen: anyPort, Control: anyPort, TopicPrefix: record.InternalPrefix + in.prefix, Keystore: o.keystore,
	})
	if err != nil {
		return err
	}
	if err := in.configure(made.Config, upstream); err != nil {
		return err
	}
	in.users = map[string]*client.Profile{admin: {User: admin, Password: made.AdminPassword, CA: made.CA}}
	if in.tls, err = in.users[admin].TLS(); err != nil {
		return err
	}
	if err := in.startGateway(ctx); err != nil {
		return err
	}
	return errors.Join(in.addUser(ctx, source, "read", "write"), in.addUser(ctx, analyst, "read"))
}

func (in *installation) connect(ctx context.Context, upstream node.Upstream) (err error) {
	if in.upstream, err = upstream.Endpoint(); err != nil {
		return err
	}
	if in.cluster, err = kafka.Connect(ctx, in.upstream); err != nil {
		return err
	}
	brokers, err := kadm.NewClient(in.cluster.Client()).ListBrokers(ctx)
	in.brokers = map[int32]string{}
	for _, broker := range brokers {
		in.brokers[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	return err
}

// configure gives a new installation the brokers' TLS and login, and the bench's policy.
func (in *installation) configure(path string, upstream node.Upstream) (err error) {
	if in.config, err = node.LoadConfig(path); err != nil {
		return err
	}
	in.configFile, in.config.Gateway.Drain, in.config.Upstream.TLS = path, time.Second, upstream.TLS
	if login := upstream.SASL; login.User != "" {
		if login.Password != "" { // a secret is never marshalled
			login.PasswordFile = filepath.Join(in.dir, "upstream.password")
			if err := os.WriteFile(login.PasswordFile, []byte(login.Password.Reveal()), 0o600); err != nil {
				return err
			}
		}
		in.config.Upstream.SASL = login
	}
	text, err := yaml.Marshal(in.config)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(path, bytes.ReplaceAll(text, []byte("'[secret]'"), []byte(`""`)), 0o600),
		os.WriteFile(filepath.Join(in.config.Policy.Dir, "bench.rego"), policy, 0o600),
	)
}

func (in *installation) newTopicName() string {
	in.topics++
	return in.prefix + strconv.Itoa(in.topics)
}

// uninstall undoes as much of install as was done.
func (in *installation) uninstall(ctx context.Context) (err error) {
	in.stopGateway()
	if in.cluster != nil {
		if err = in.deleteTopics(ctx); err != nil {
			err = fmt.Errorf("cannot clean up: %w\nhint: delete the topics that have %q in their names", err, in.prefix)
		}
		in.cluster.Close()
	}
	if in.embedded != nil {
		in.embedded.Close()
	}
	return errors.Join(err, os.RemoveAll(in.dir))
}

func (in *installation) deleteTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, in.cluster.Client()) // kadm's list may be stale
	if err != nil {
		return err
	}
	for _, topic := range metadata.Topics {
		if topic.Topic == nil || !strings.HasPrefix(strings.TrimPrefix(*topic.Topic, record.InternalPrefix), in.prefix) {
			continue
		}
		if failed := in.cluster.DeleteTopic(ctx, *topic.Topic); !errors.Is(failed, kafka.ErrNoTopic) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}
