// Package policies decides who may do what, and which rows and fields they see.
//
// Rego decides everything. The shipped rules implement OxRBAC (roles, plus
// owners) over the catalog, and are always loaded together with a folder of
// staff's own rules and data. This package asks them, remembers the answers until
// the catalog or the folder changes, and denies when it gets none.
//
// docs/policy.md is the manual for those who write rules, and docs/bundles.md for
// those who ship them.
package policies

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/remote"
)

// Config says where an Engine gets its rules and facts.
type Config struct {
	// Dir is staff's folder, or a tarball of it. With none of Dir, Archive and
	// Server, the shipped rules stand alone.
	Dir string
	// Archive is a tarball in memory.
	Archive []byte
	// Server serves the tarball over HTTP.
	Server *Server
	// VerificationKeys are public keys in PEM. If there are any, a bundle needs the
	// signature of one of them, made for Scope.
	VerificationKeys []byte
	Scope            string
	// Activating, if it is set, is given each bundle before it decides anything.
	// An error holds the bundle back, and Watch tries again.
	Activating func(ctx context.Context, name string, tarball []byte) error
	// Catalog returns the current catalog. It is called for every question.
	Catalog func() *catalog.State
	// Schemas finds the codecs of streams. Nil knows only those that need no registry.
	Schemas *schema.Resolver
	// Secret keys the hash mask.
	Secret []byte
	// Events, if it is set, hears of reloads and of rules that fail. Denials are the caller's to report.
	Events record.Sink
	// Now is the time that rules see. It defaults to time.Now.
	Now func() time.Time
}

// A Server is a bundle server, as OPA knows them.
type Server = remote.Server

// An Engine answers questions of policy. Its methods may be called concurrently.
type Engine struct {
	cfg     Config
	keys    []bundle.Key
	server  *download
	active  atomic.Pointer[activation]
	problem atomic.Pointer[string]

	rules    atomic.Pointer[query.Rules]
	renewing sync.Mutex
	current  atomic.Pointer[revision]
}

// Load compiles the shipped rules with the folder. If that is missing or broken,
// the error names the file and line.
func Load(ctx context.Context, cfg Config) (*Engine, error) {
	if cfg.Catalog == nil {
		return nil, errors.New("cannot load policy: no catalog was given")
	}
	if cfg.Events == nil {
		cfg.Events = func(record.Event) {}
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	e := &Engine{cfg: cfg}
	if err := e.load(ctx); err != nil {
		return nil, fmt.Errorf("cannot load policy: %w", err)
	}
	return e, nil
}

func (e *Engine) load(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if e.cfg.VerificationKeys != nil {
		if e.keys, err = bundle.ParseKeys(e.cfg.VerificationKeys); err != nil {
			return fmt.Errorf("the verification key: %w", err)
		}
	}
	var folder bundle.Folder
	switch {
	case e.cfg.Server != nil:
		return e.loadFromServer(ctx)
	case e.cfg.Archive != nil:
		folder, err = bundle.Unpack("", e.cfg.Archive)
	case e.cfg.Dir != "":
		folder, err = bundle.Read(e.cfg.Dir, bundle.Folder{})
	}
	if err != nil {
		return err
	}
	return e.activate(ctx, folder)
}

// WriteStarter fills dir with a commented example of rules, a data file and a
// test. They change no decision until they are edited. It overwrites nothing.
func WriteStarter(dir string) error {
	if err := bundle.WriteStarter(dir); err != nil {
		return fmt.Errorf("cannot write the policy folder: %w", err)
	}
	return nil
}
