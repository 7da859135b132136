// Package control administers Weir: streams, users, roles and grants, over HTTPS.
//
// Every change goes the same way. A function looks at one state of the catalog,
// asks policy whether the caller may, and returns edits; the catalog checks them;
// the journal stores them. If another replica got in first, all of that runs again
// on the newer state, so no change rests on a right that was just revoked.
package control

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/journal/archive"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/policies"
)

const (
	defaultFreshness = 15 * time.Minute

	maxRequestBytes  = 64 << 10
	maxPasswordBytes = 1024
	bodyTimeout      = 10 * time.Second
	requestTimeout   = 2 * time.Minute // long enough to outwait a dead replica's lease

	topicTimeout = 10 * time.Second // for brokers to learn of a new topic
	topicPoll    = 25 * time.Millisecond

	maxAttempts = 5  // at changing a stream that others keep changing
	maxNamed    = 10 // things that one message lists

	maxObservations        = 50_000 // distinct users, rights and objects
	maxObservationsPerUser = 5_000  // so that one cannot crowd out the rest
	maxObservedBytes       = 512    // of the names in one
)

// Config is what a Service stands on.
type Config struct {
	Journal  *journal.Journal
	Lease    *journal.Lease
	Policy   *policies.Engine
	Cluster  *kafka.Cluster
	Logins   *login.Service
	Keys     *keymgmt.Keyring
	Audit    *audit.Chain
	Bundles  *archive.Archive
	Schemas  *schema.Resolver
	Pipeline *pipeline.Pipeline
	Engine   *engine.Service
	// SourceCAs, if it is set, vouches for the certificates with which sources enrol.
	SourceCAs *x509.CertPool

	// Sites names the other installations whose streams may be mirrored here.
	Sites []string
	// Stop restarts or shuts down this replica. It may be nil.
	Stop func(record.Right)
	// Replica is this one's name. LogLevel, which may be nil, is that of the process's log.
	Replica  string
	LogLevel *zap.AtomicLevel

	Events record.Sink
	Now    func() time.Time
	// DefaultSeal is for new streams that choose none. Empty means SealRecord.
	DefaultSeal catalog.SealMode
	// Freshness is how old a signed run may be. Zero means 15 minutes.
	Freshness time.Duration
	Observed  *Observations
}

// A Service administers one replica's view of the catalog. It starts no goroutines.
type Service struct {
	config Config
	broker *kadm.Client

	ownChanges ownChanges
	resealing  atomic.Pointer[resealing] // the last one that is unfinished
	runs       context.Context           // of queries; it ends with endRuns
	endRuns    context.CancelFunc
	tails      tails
	visits     visits
	trying     atomic.Bool // a bundle
	withdrawn  atomic.Bool // from load balancers
}

// New returns a Service.
func New(config Config) *Service {
	if config.Events == nil {
		config.Events = func(record.Event) {}
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.DefaultSeal = cmp.Or(config.DefaultSeal, catalog.SealRecord)
	config.Freshness = cmp.Or(config.Freshness, defaultFreshness)
	config.Observed = cmp.Or(config.Observed, new(Observations))
	s := &Service{config: config, broker: kadm.NewClient(config.Cluster.Client())}
	s.tails = tails{turns: make(chan struct{}, maxTails), pools: map[string]*tailPool{}}
	s.runs, s.endRuns = context.WithCancel(context.Background())
	return s
}

// ErrBootstrapped reports that the catalog has its first admin already, perhaps
// from a replica that started at the same time.
var ErrBootstrapped = errors.New("the catalog is not empty, so it takes no first admin")

// Bootstrap makes the first admin, in a catalog that has no entry yet.
func (s *Service) Bootstrap(ctx context.Context, name string, credentials map[string]catalog.Credential) error {
	_, err := s.commit(ctx, name, func(state *catalog.State) ([]catalog.Change, error) {
		if state.Revision != 0 {
			return nil, ErrBootstrapped
		}
		admin := &catalog.User{Name: name, ID: record.NewID(), Roles: []string{catalog.AdminRole}, Credentials: credentials}
		return []catalog.Change{{PutUser: admin}}, nil
	})
	return err
}

// A decision turns a state into the changes to make to it. It may run more than once.
type decision func(*catalog.State) ([]catalog.Change, error)

// try runs a decision and checks its changes, but stores nothing.
func (decide decision) try(state *catalog.State) ([]catalog.Change, error) {
	changes, err := decide(state)
	if err != nil {
		return nil, err
	}
	if err := state.CheckAll(changes...); err != nil {
		return nil, invalid("%v", err)
	}
	return changes, nil
}

// commit stores what decide returns. If that is nothing, the revision stays.
func (s *Service) commit(ctx context.Context, actor string, decide decision) (*catalog.State, error) {
	return s.config.Journal.Commit(ctx, actor, decide.try)
}

func (s *Service) state() *catalog.State { return s.config.Journal.State() }

func (s *Service) now() time.Time { return s.config.Now().UTC().Truncate(time.Second) }

func outcome(state *catalog.State, warnings ...string) api.Outcome {
	return api.Outcome{Revision: state.Revision, Warnings: warnings}
}
