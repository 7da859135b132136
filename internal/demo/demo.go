// Package demo is "weir demo": a small stock-price provider, set up and told as a
// story that checks each thing it shows.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/wire"
)

// What the demo keeps in its folder, besides an installation's files and the profiles.
const (
	infoFile   = "demo.json"
	portsFile  = "demo.ports.json"
	toldFile   = "demo.told" // the story has been told, so a restart only resumes
	brokerDir  = "broker"
	configFile = "weir.yaml"
)

const (
	anyPort      = "127.0.0.1:0"
	storyTimeout = 2 * time.Minute
)

// Options say how to run the demo.
type Options struct {
	Dir      string   // empty for a temporary folder
	Upstream []string // empty for the embedded broker
	Serve    bool     // go on serving after the story, until the context ends
	Story    io.Writer
	Log      io.Writer  // the gateway's, once the story is over
	Ready    func(Info) // called after the story
}

// Info is demo.json.
type Info struct {
	Bootstrap string          `json:"bootstrap"`
	Broker    string          `json:"broker"`
	Control   string          `json:"control"`
	CA        string          `json:"ca"`
	Users     map[string]User `json:"users"`
}

// A User is one of the demo's logins.
type User struct {
	Password string `json:"password"`
	Profile  string `json:"profile"`
}

// ports are those of the last start. The gateway remembers its own.
type ports struct{ Broker, Control int }

type demo struct {
	Options
	ports    ports
	brokers  wire.Endpoint
	config   *node.Config
	node     *node.Node
	profiles map[string]*client.Profile
	created  []string // topics
}

// Run tells the story, and returns an error if any part of it is not true.
func Run(ctx context.Context, o Options) (err error) {
	d := &demo{Options: o, profiles: map[string]*client.Profile{}}
	if o.Dir == "" {
		if d.Dir, err = os.MkdirTemp("", "weir-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.Dir)) }()
	}
	if d.Dir, err = filepath.Abs(d.Dir); err != nil {
		return err
	}
	stopBroker, err := d.prepare()
	if err != nil {
		return err
	}
	defer stopBroker()

	log := d.config.Log.Logger(d.Log)
	level := log.Level()
	node.LogLevel(log).SetLevel(zap.FatalLevel) // the story shows the refusals itself
	if d.node, err = node.Start(ctx, d.config, log); err != nil {
		return err
	}
	defer func() {
		d.node.Close()
		if o.Dir == "" && len(o.Upstream) > 0 { // its keys go with the folder, so its topics are of no more use
			err = errors.Join(err, d.deleteTopics(context.WithoutCancel(ctx)))
		}
	}()
	if err := d.tellOnce(ctx); err != nil {
		return err
	}
	node.LogLevel(log).SetLevel(level)
	if err := d.announce(); err != nil || !d.Serve {
		return err
	}
	select {
	case err := <-d.node.Failed():
		if errors.Is(err, node.ErrShutdown) {
			return nil
		}
		return err
	case <-ctx.Done():
		return nil
	}
}

func (d *demo) path(name string) string { return filepath.Join(d.Dir, name) }

func (d *demo) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// prepare starts the broker, and makes the installation or finds that of the last start.
func (d *demo) prepare() (stopBroker func(), err error) {
	resumes := d.has(configFile)
	if resumes && !d.has(portsFile) {
		return nil, fmt.Errorf("%s holds an installation that is not a demo\nhint: choose another --dir", d.Dir)
	}
	if stored, err := os.ReadFile(d.path(portsFile)); err == nil {
		_ = json.Unmarshal(stored, &d.ports) // only a preference
	}
	if resumes && d.has(brokerDir) && len(d.Upstream) > 0 {
		return nil, fmt.Errorf("the demo in %s runs on the embedded broker\nhint: leave out --upstream, or choose another --dir", d.Dir)
	}
	if err := errors.Join(os.MkdirAll(d.Dir, 0o700), os.RemoveAll(d.path(infoFile)), d.writeJSON(portsFile, d.ports)); err != nil {
		return nil, err
	}
	stopBroker, d.brokers.Seeds = func() {}, d.Upstream
	if len(d.Upstream) == 0 && (!resumes || d.has(brokerDir)) {
		broker, err := embedded.Start(embedded.Options{Dir: d.path(brokerDir), Ports: []int{ifFree(d.ports.Broker)}})
		if err != nil {
			return nil, err
		}
		stopBroker, d.brokers.Seeds = broker.Close, broker.Addrs()
		d.ports.Broker = portOf(d.brokers.Seeds[0])
	}
	if err := d.install(resumes); err != nil {
		stopBroker()
		return nil, err
	}
	return stopBroker, nil
}

func (d *demo) install(resumes bool) (err error) {
	if !resumes {
		if _, err := node.Init(d.Dir, node.InitOptions{Upstream: d.brokers.Seeds, Listen: anyPort, Control: anyPort}); err != nil {
			return err
		}
	}
	if !d.has(toldFile) {
		if err := os.WriteFile(d.path("policy/demo.rego"), []byte(policy), 0o644); err != nil {
			return err
		}
	}
	if d.config, err = node.LoadConfig(d.path(configFile)); err != nil {
		return err
	}
	if len(d.brokers.Seeds) > 0 {
		d.config.Upstream.Brokers = d.brokers.Seeds
	}
	if d.config.Control.Listen == anyPort {
		d.config.Control.Listen = loopback(ifFree(d.ports.Control))
	}
	d.brokers, err = d.config.Upstream.Endpoint()
	return err
}

func (d *demo) tellOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storyTimeout)
	defer cancel()
	d.ports.Control = portOf(strings.TrimPrefix(d.node.Control, "https://"))
	if err := errors.Join(d.writeJSON(portsFile, d.ports), d.writeProfiles()); err != nil || d.has(toldFile) {
		return err
	}
	if err := d.found(ctx); err != nil {
		return fmt.Errorf("cannot set the demo up: %w", err)
	}
	if err := d.tell(ctx); err != nil {
		return fmt.Errorf("the demo failed: %w", err)
	}
	return os.WriteFile(d.path(toldFile), nil, 0o644)
}

func (d *demo) announce() error {
	info := Info{Bootstrap: d.node.Bootstrap, Broker: d.brokers.Seeds[0], Control: d.node.Control, CA: d.profiles["admin"].CA, Users: map[string]User{}}
	for name, p := range d.profiles {
		info.Users[name] = User{p.Password.Reveal(), d.profilePath(name)}
	}
	if d.Serve {
		if err := d.writeJSON(infoFile, info); err != nil {
			return err
		}
	}
	d.Ready(info)
	return nil
}

// writeJSON renames into place, since tools read demo.json the moment that it appears.
func (d *demo) writeJSON(name string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err == nil {
		err = os.WriteFile(d.path(name+".new"), append(text, '\n'), 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(d.path(name+".new"), d.path(name))
}

func (d *demo) deleteTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storyTimeout)
	defer cancel()
	cluster, err := kafka.Connect(ctx, d.brokers)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, topic := range append(d.created, d.config.Topics()...) {
		err = errors.Join(err, cluster.DeleteTopic(ctx, topic))
	}
	return err
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func portOf(address string) int {
	_, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(digits)
	return port
}

// ifFree returns the port, or 0 if it has been taken since.
func ifFree(port int) int {
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return 0
	}
	l.Close()
	return port
}
