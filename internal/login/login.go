// Package login turns a password, a certificate or a token into a Session. It
// knows SASL's messages but nothing of what carries them.
//
// A login ends in one of three ways, and in one event that gives the true reason:
// with a Session; with an error that is ErrFailed, which trying again will not
// cure; or with ErrUnavailable, which it may. Every error that a login returns is
// fit to show to the client. None tells whether a user exists.
package login

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// The SASL mechanisms.
const (
	SCRAMSHA256 = "SCRAM-SHA-256"
	SCRAMSHA512 = "SCRAM-SHA-512"
	Plain       = "PLAIN"
	OAuthBearer = "OAUTHBEARER"
)

var (
	// ErrFailed is the one message that a client ever sees for bad credentials.
	ErrFailed = errors.New("authentication failed: invalid credentials")
	// ErrUnavailable says that there is no verdict: too many logins have failed,
	// or the broker or the issuer did not answer. The client should try again.
	ErrUnavailable = errors.New("cannot check credentials at the moment; try again")
)

// Config is what a Service needs.
type Config struct {
	Catalog func() *catalog.State
	Events  record.Sink      // optional
	Now     func() time.Time // optional; the clock for tokens, certificates and sessions
	// Decoy is a secret from which users that do not exist get their salts. It must
	// be the same on all replicas and after a restart, as real salts are.
	Decoy    []byte
	Settings Settings
	// Roles, if set, returns a principal's active roles. It is asked once the
	// credentials are proved. Its error fails the login and is shown to the client.
	Roles func(*record.Principal) ([]string, error)
	// Keys, if set, checks the tokens that Weir itself signs.
	Keys Verifier
	// JobSecret, if set, lets the jobs of queries log in.
	JobSecret []byte
	// Sync, if set, brings Catalog up to date, for a token that is newer than it.
	Sync func(context.Context) error
	// TryAtBroker is needed for Settings.BrokerPasswords. It returns ErrFailed if
	// the broker refuses the password; any other error is a fault.
	TryAtBroker func(ctx context.Context, user string, password record.Secret) error
	// RelayToBroker is needed for Settings.RelaySCRAM. Its ctx covers only the call.
	RelayToBroker func(ctx context.Context, mechanism string) (Relay, error)
}

// A Peer is the other end of a connection.
type Peer struct {
	Addr netip.AddrPort
	TLS  *tls.ConnectionState // nil for plaintext
}

// private reports whether what the peer sends is safe from the network.
func (p Peer) private() bool { return p.TLS != nil || p.Addr.Addr().IsLoopback() }

// A Conversation is one SASL exchange. It is not safe for concurrent use.
type Conversation interface {
	// Step answers one token. With neither a session nor an error, the client must
	// get the reply and send another token. With a session it must get the reply
	// too, even an empty one. Step may wait for some seconds, until ctx ends.
	Step(ctx context.Context, token []byte) (reply []byte, done *Session, err error)
	// Close releases what the exchange holds, however far it got.
	Close()
}

// A Service checks logins. It is safe for concurrent use and starts no goroutine.
type Service struct {
	config   Config
	rules    []rule
	issuer   *issuer // nil without Settings.OIDC
	throttle *throttle
	hashing  *semaphore.Weighted // leaves half of the cores to those who have logged in
	issuing  sync.Map            // a rate.Limiter for each user who has issued a token
	roster   sync.Map            // a *Presence for each id
}

// New returns a Service. It contacts neither the issuer nor the broker.
func New(config Config) (*Service, error) {
	settings := config.Settings
	if err := settings.Check(); err != nil {
		return nil, err
	}
	switch {
	case config.Catalog == nil || len(config.Decoy) == 0:
		return nil, errors.New("cannot check logins without a catalog and a decoy secret")
	case settings.BrokerPasswords && config.TryAtBroker == nil, settings.RelaySCRAM && config.RelayToBroker == nil:
		return nil, errors.New("cannot check logins at the broker without a way to reach it")
	}
	s := newService(config)
	var err error
	if s.rules, err = parseRules(settings.Certificates.Rules); err != nil {
		return nil, err
	}
	if settings.OIDC != nil {
		if s.issuer, err = newIssuer(*settings.OIDC, s.config.Now, s.config.Events); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Single returns a Service with one fixed user. With an empty password it admits nobody.
func Single(user string, password record.Secret) *Service {
	state := catalog.Empty()
	if credentials, err := deriveAll(password); err == nil && password != "" {
		state.Users[user] = &catalog.User{Name: user, Credentials: credentials}
	}
	return newService(Config{Catalog: func() *catalog.State { return state }, Decoy: []byte(rand.Text()), Settings: Settings{Mechanisms: passwordMechanisms}})
}

func newService(config Config) *Service {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Events == nil {
		config.Events = func(record.Event) {}
	}
	return &Service{
		config:   config,
		throttle: newThrottle(),
		hashing:  semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2))),
	}
}

// Mechanisms lists what a peer may log in with. Those that send a secret need TLS.
func (s *Service) Mechanisms(peer Peer) []string {
	return slices.DeleteFunc(s.config.Settings.mechanisms(), func(m string) bool {
		return peer.TLS == nil && (m == Plain || m == OAuthBearer)
	})
}

// Begin starts a SASL exchange. It fails only if the mechanism is not on offer.
func (s *Service) Begin(mechanism string, peer Peer) (Conversation, error) {
	if offered := s.Mechanisms(peer); !slices.Contains(offered, mechanism) {
		why := fmt.Sprintf("the mechanism %q is not enabled", clip(mechanism))
		if slices.Contains(s.config.Settings.mechanisms(), mechanism) {
			why = fmt.Sprintf("the mechanism %s needs TLS", mechanism)
		}
		s.attempt("SASL", peer).report(record.LoginFailed, why)
		return nil, fmt.Errorf("cannot log in: %s\nhint: this connection offers [%s]", why, strings.Join(offered, ", "))
	}
	a := s.attempt(mechanism, peer)
	switch mechanism {
	case Plain:
		return &conversation{next: a.plain}, nil
	case OAuthBearer:
		return &conversation{next: a.oauthBearer}, nil
	}
	exchange := &scramExchange{attempt: a}
	return &conversation{next: exchange.first, release: exchange.closeRelay}, nil
}

// A step handles one token. Unless it is the last, it names the step for the next.
type step func(ctx context.Context, token []byte) (outcome, error)

type outcome struct {
	reply   []byte
	session *Session
	next    step
}

type conversation struct {
	next    step // nil once the exchange is over
	release func()
}

func (c *conversation) Step(ctx context.Context, token []byte) ([]byte, *Session, error) {
	if c.next == nil {
		return nil, nil, ErrFailed
	}
	out, err := c.next(ctx, token)
	if c.next = out.next; c.next == nil {
		c.Close()
	}
	if err != nil {
		return nil, nil, err
	}
	return out.reply, out.session, nil
}

func (c *conversation) Close() {
	c.next = nil
	if c.release != nil {
		c.release()
	}
}
