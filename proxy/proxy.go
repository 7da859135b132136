// Package proxy is Weir's Kafka front: the gateway that clients connect to in place of
// their brokers. It is wired to the rest of Weir by "weir serve".
package proxy

import (
	"context"
	"net"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/proxy/internal/gateway"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

type (
	// Config describes a Gateway.
	Config = gateway.Config
	// Listen says where clients reach it.
	Listen = relay.Listen
	// Routing is how a client's connection says which broker it is for.
	Routing = relay.Routing
	// Limits bound what clients can make it hold.
	Limits = relay.Limits
)

// A Gateway serves Kafka clients.
type Gateway struct {
	gateway *gateway.Gateway
	server  *relay.Server
}

// New returns a gateway that is not listening yet.
func New(cfg Config) *Gateway {
	g := gateway.New(cfg)
	return &Gateway{g, relay.New(relay.Config{
		Listen: cfg.Listen, Upstream: cfg.Upstream, Logins: cfg.Logins, Limits: cfg.Limits, Log: cfg.Log, Service: g, Priority: g.Priority, Answered: cfg.Answered,
	})}
}

// Listen starts to serve, and returns the address that clients bootstrap from.
func (g *Gateway) Listen(ctx context.Context) (net.Addr, error) { return g.server.Listen(ctx) }

// Settled is the oldest catalog revision under which a write may still reach a broker.
func (g *Gateway) Settled() uint64 { return g.gateway.Settled() }

// Load returns the connections and buffered bytes that there are now, and the bytes received and sent so far.
func (g *Gateway) Load() relay.Load { return g.server.Load() }

// Close drains the connections and stops.
func (g *Gateway) Close() { g.server.Close() }

// BrokerLogin connects to one of the brokers and begins a SASL exchange that a
// client will conduct. The endpoint's own credentials are not used.
func BrokerLogin(ctx context.Context, brokers wire.Endpoint, mechanism string) (login.Relay, error) {
	return relay.BrokerLogin(ctx, brokers, mechanism)
}
