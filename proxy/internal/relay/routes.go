package relay

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/wire"
)

// Routing is how a client's connection says which broker it is for.
type Routing string

// The ways to route.
const (
	ByPort Routing = "ports"  // a port for each broker
	BySNI  Routing = "sni"    // one port, and a TLS server name for each broker
	Beside Routing = "beside" // this server fronts one broker, and its peers the others
)

const idPlaceholder = "{id}"

// Listen says where clients reach a Server.
type Listen struct {
	Address string // to bootstrap from
	// Advertise is the HOST or HOST:PORT that clients are told, where {id} stands for
	// the broker's. With ByPort, a port without {id} is the bootstrap port as clients
	// see it, and shifts those of all brokers alike.
	Advertise string
	Routing   Routing
	// PortBase puts broker N on port PortBase+N. Without it ports are chosen freely,
	// and noted in PortsFile so that a restart finds them again.
	PortBase  int
	PortsFile string
	BrokerID  int32            // Beside: the broker that this server fronts
	Peers     map[int32]string // addresses to advertise for single brokers

	TLS       *tls.Config    // nil for plaintext
	ProxyFrom []netip.Prefix // balancers, which must send a PROXY header
}

// routes owns the listeners.
type routes struct {
	Listen
	serve func(l net.Listener, node int32)
	log   *zap.Logger

	mu        sync.Mutex
	bindHost  string
	bootstrap int // its port
	listeners map[int32]net.Listener
	ports     map[int32]int
	failing   map[int32]bool // and logged
	closed    bool
}

func newRoutes(l Listen, serve func(net.Listener, int32), log *zap.Logger) *routes {
	l.Routing = cmp.Or(l.Routing, ByPort)
	return &routes{Listen: l, serve: serve, log: log, listeners: map[int32]net.Listener{}, ports: map[int32]int{}, failing: map[int32]bool{}}
}

func (r *routes) open(nodes []int32) (net.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	host, port, err := splitAddress(r.Address)
	if err != nil {
		return nil, err
	}
	r.bindHost = host
	if remembered, err := os.ReadFile(r.PortsFile); err == nil {
		var ports map[int32]int
		_ = json.Unmarshal(remembered, &ports) // only a preference: other ports serve as well
		maps.Copy(r.ports, ports)
	}
	first := anyBroker
	if r.Routing == Beside {
		first = r.BrokerID
	}
	if err := r.listen(first, port); err != nil {
		return nil, err
	}
	r.bootstrap = r.ports[first]
	for _, node := range nodes {
		if _, err := r.addressOf(node); err != nil {
			return nil, err
		}
	}
	return r.listeners[first].Addr(), nil
}

// listen takes port 0 to mean the port of last time, or else any.
func (r *routes) listen(node int32, port int) error {
	if r.closed {
		return net.ErrClosed
	}
	bind := func(port int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(r.bindHost, strconv.Itoa(port)))
	}
	l, err := bind(cmp.Or(port, r.ports[node]))
	if err != nil && port == 0 {
		l, err = bind(0)
	}
	if err != nil {
		return fmt.Errorf("cannot listen for clients: %w", err)
	}
	r.listeners[node], r.ports[node] = l, l.Addr().(*net.TCPAddr).Port
	if port == 0 && r.PortsFile != "" {
		ports, _ := json.Marshal(r.ports) // a map of numbers cannot fail
		if err := os.WriteFile(r.PortsFile, ports, 0o600); err != nil {
			r.log.Warn("cannot note the chosen ports, so a restart will choose others", zap.Error(err))
		}
	}
	r.serve(l, node)
	return nil
}

// advertise returns where clients reach a broker. If there is no way to it, the other
// brokers must stay usable, so an address is given all the same.
func (r *routes) advertise(node int32) wire.Address {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, err := r.addressOf(node)
	failed := err != nil && !errors.Is(err, net.ErrClosed)
	if failed && !r.failing[node] {
		r.log.Error("a broker cannot be reached through Weir", zap.Int32("broker", node), zap.Error(err))
	}
	r.failing[node] = failed
	if a.Port <= 0 || a.Port > math.MaxUint16 {
		// No resolver knows this name, and the client's complaint about it says what is wrong.
		return wire.Address{Host: fmt.Sprintf("no-weir-for-broker-%d.invalid", node), Port: int32(r.bootstrap)}
	}
	return a
}

func (r *routes) addressOf(node int32) (wire.Address, error) {
	host, port, err := splitAddress(strings.ReplaceAll(cmp.Or(r.Advertise, r.bindHost), idPlaceholder, strconv.Itoa(int(node))))
	if err != nil {
		return wire.Address{}, err
	}
	port = cmp.Or(port, r.bootstrap)
	if r.Routing == ByPort {
		fixed := 0
		if r.PortBase != 0 {
			fixed = r.PortBase + int(node)
		}
		if r.listeners[node] == nil {
			if err = r.listen(node, fixed); err != nil {
				err = fmt.Errorf("broker %d: %w\nhint: gateway.broker_port_base plus each broker's id must be a free port", node, err)
			}
		}
		if _, digits, _ := net.SplitHostPort(r.Advertise); !strings.Contains(digits, idPlaceholder) {
			port += cmp.Or(fixed, r.ports[node]) - r.bootstrap
		}
	}
	if peer, ok := r.Peers[node]; ok {
		host, port, _ = splitAddress(peer)
		port = cmp.Or(port, r.bootstrap)
	} else if r.Routing == Beside && node != r.BrokerID && !strings.Contains(r.Advertise, idPlaceholder) {
		return wire.Address{}, fmt.Errorf("broker %d has no address to advertise\nhint: list its Weir in gateway.peers", node)
	}
	return wire.Address{Host: host, Port: int32(port)}, err
}

// named returns the broker that a TLS server name stands for.
func (r *routes) named(serverName string, otherwise int32) int32 {
	if r.Routing != BySNI {
		return otherwise
	}
	for node, peer := range r.Peers {
		if host, _, _ := splitAddress(peer); strings.EqualFold(host, serverName) {
			return node
		}
	}
	template, _, _ := splitAddress(strings.ToLower(r.Advertise))
	before, after, _ := strings.Cut(template, idPlaceholder)
	id, hasBefore := strings.CutPrefix(strings.ToLower(serverName), before)
	id, hasAfter := strings.CutSuffix(id, after)
	if node, err := strconv.ParseUint(id, 10, 31); err == nil && hasBefore && hasAfter {
		return int32(node)
	}
	return otherwise
}

func (r *routes) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, l := range r.listeners {
		l.Close()
	}
}

// splitAddress reads HOST or HOST:PORT, and gives port 0 for the former.
func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), 0, nil //nolint:nilerr // it has no port
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q does not end in a port number", address)
	}
	return host, int(n), nil
}
