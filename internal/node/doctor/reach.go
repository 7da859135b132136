package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/wire"
)

// probe sends one request to each address at once, logged in as the endpoint says.
func (e *examination) probe(ctx context.Context, as wire.Endpoint, addresses []string, request func() kmsg.Request) []error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := e.Dial(ctx, network, address)
		if err != nil || as.TLS == nil {
			return conn, err
		}
		config := as.TLS.Clone()
		host, _, _ := net.SplitHostPort(address)
		config.ServerName = cmp.Or(config.ServerName, host)
		return tls.Client(conn, config), nil
	}
	errs := make([]error, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			options := kafka.ClientOptions(wire.Endpoint{Seeds: []string{address}, SASL: as.SASL})
			c, err := kgo.NewClient(append(options, kgo.Dialer(dial), kgo.WithContext(ctx))...)
			if err == nil {
				defer c.Close()
				_, err = c.SeedBrokers()[0].Request(ctx, request())
			}
			errs[i] = err
		})
	}
	probes.Wait()
	return errs
}

// A server answers the first to anyone, and the second only after a login if it has logins.
func askVersions() kmsg.Request {
	return &kmsg.ApiVersionsRequest{ClientSoftwareName: "weir-doctor", ClientSoftwareVersion: "1"}
}
func askBrokers() kmsg.Request { return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}} }

func (e *examination) brokerAddresses() (addresses []string) {
	for _, b := range e.brokers {
		addresses = append(addresses, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	return addresses
}

func (e *examination) checkBrokers(ctx context.Context) {
	var err error
	if e.upstream, err = e.config.Upstream.Endpoint(); err == nil {
		if e.cluster, err = kafka.Connect(ctx, e.upstream); err == nil {
			e.brokers, err = kadm.NewClient(e.cluster.Client()).ListBrokers(ctx)
		}
	}
	if err != nil {
		e.fail(err, `check the keys under "upstream"`)
		return
	}
	addresses := e.brokerAddresses()
	for i, err := range e.probe(ctx, e.upstream, addresses, askBrokers) {
		if err != nil {
			e.report(Failed, fmt.Sprintf("broker %d cannot be used at %s: %v", e.brokers[i].NodeID, addresses[i], err),
				"Weir must reach every broker at the address in its advertised.listeners; check that, DNS and firewalls")
		}
	}
}

// A route is where clients are sent for a broker.
type route struct {
	broker  int32
	address string
	own     bool // it leads to this replica
}

const anyBroker = -1

// ports returns the bootstrap port, and those that the gateway chose freely at its last start.
func (e *examination) ports() (bootstrap int, chosen map[int32]int) {
	if noted, err := os.ReadFile(filepath.Join(e.config.StateDir, "ports")); err == nil {
		_ = json.Unmarshal(noted, &chosen) // the gateway ignores a damaged file too
	}
	_, port := split(e.config.Gateway.Listen)
	return cmp.Or(port, chosen[*cmp.Or(e.config.Gateway.BrokerID, new(int32(anyBroker)))]), chosen
}

// routes works out what the gateway advertises, because asking it would take a login.
func (e *examination) routes() (routes []route) {
	g := e.config.Gateway
	bootstrap, chosen := e.ports()
	for _, id := range e.brokers.NodeIDs() {
		host, port := split(strings.ReplaceAll(g.Advertise, "{id}", strconv.Itoa(int(id))))
		port = cmp.Or(port, bootstrap)
		if _, digits, _ := net.SplitHostPort(g.Advertise); g.Routing == node.RoutePorts && !strings.Contains(digits, "{id}") {
			if port -= bootstrap; g.BrokerPortBase != 0 {
				port += g.BrokerPortBase + int(id)
			} else {
				port += chosen[id]
			}
		}
		peer, listed := g.Peers[id]
		if listed {
			host, port = split(peer)
		}
		own := g.Routing != node.RouteBeside || id == *g.BrokerID
		routes = append(routes, route{id, net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, bootstrap))), own})
	}
	return routes
}

// split reads HOST or HOST:PORT, and gives port 0 for the former.
func split(address string) (host string, port int) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), 0
	}
	port, _ = strconv.Atoi(digits) // checked with the config
	return host, port
}

// local is where a listener is reached from its own machine.
func local(host string, port int) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// untrusting is for probes, which send no secret. The config does not say which
// authority clients trust.
func untrusting() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func (e *examination) listens(ctx context.Context, address string) bool {
	if _, port := split(address); port == 0 {
		return false
	}
	conn, err := e.Dial(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func (e *examination) checkGateway(ctx context.Context) {
	g := e.config.Gateway
	host, _ := split(g.Listen)
	port, _ := e.ports()
	addresses, names := []string{local(host, port)}, []string{"the bootstrap address"}
	if !e.listens(ctx, addresses[0]) {
		e.report(Skipped, "nothing listens at "+g.Listen, `start "weir serve", and run this again on its machine`)
		return
	}
	for _, r := range e.routes() {
		addresses, names = append(addresses, r.address), append(names, fmt.Sprintf("the address for broker %d", r.broker))
	}
	var anonymous wire.Endpoint
	if !g.Plaintext {
		anonymous.TLS = untrusting()
	}
	remedy := "check gateway.advertise and gateway.peers, DNS, firewalls and load balancers"
	if len(g.ProxyProtocolFrom) > 0 {
		remedy += "; from an address in gateway.proxy_protocol_from, only a balancer gets an answer"
	}
	for i, err := range e.probe(ctx, anonymous, addresses, askVersions) {
		if err != nil {
			e.report(Failed, fmt.Sprintf("%s, %s, does not answer: %v", names[i], addresses[i], err), remedy)
		}
	}
	if host, port := split(e.config.Control.Listen); port == 0 {
		e.report(Skipped, "the control API's port is chosen freely", "give control.listen a port")
	} else if err := e.askHealth(ctx, local(host, port)); err != nil {
		e.fail(fmt.Errorf("the control API at %s is not healthy: %w", local(host, port), err), "check control.listen, and the gateway's log")
	}
}

func (e *examination) askHealth(ctx context.Context, address string) error {
	client := http.Client{
		Timeout:       probeTimeout,
		Transport:     &http.Transport{DialContext: e.Dial, TLSClientConfig: untrusting(), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/healthz", nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusServiceUnavailable:
		return errors.New("the replica has no lease, and serves nothing\nhint: its log says why it cannot write to the brokers")
	}
	return fmt.Errorf("it answers with status %d", resp.StatusCode)
}
