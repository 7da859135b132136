// Package policies decides who may do what, and which rows and fields they see.
//
// Rego decides everything. The shipped rules implement OxRBAC (roles, plus
// owners) over the catalog, and are always loaded together with a folder of
// staff's own rules and data. This package asks them, remembers the answers until
// the catalog or the folder changes, and denies when it gets none.
//
// docs/policy.md is the manual for those who write rules.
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
)

// Config says where an Engine gets its rules and facts.
type Config struct {
	// Dir is staff's folder. If it is empty, the shipped rules stand alone.
	Dir string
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

// An Engine answers questions of policy. Its methods may be called concurrently.
type Engine struct {
	cfg    Config
	loaded bundle.Folder // what Load read, from which Watch goes on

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
	err := ctx.Err()
	if err == nil && cfg.Dir != "" {
		e.loaded, err = bundle.Read(cfg.Dir, bundle.Folder{})
	}
	if err == nil {
		err = e.activate(e.loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load policy: %w", err)
	}
	return e, nil
}

func (e *Engine) activate(folder bundle.Folder) error {
	// A mount that is missing, or a deploy halfway through, would lift every filter and mask.
	if e.cfg.Dir != "" && folder.Equal(bundle.Folder{}) {
		return fmt.Errorf("%s holds no rule or data file\nhint: for the shipped rules alone, keep a file there that says \"package weir\"", e.cfg.Dir)
	}
	compiled, err := bundle.Compile(folder)
	if err != nil {
		return err
	}
	rules, err := query.Prepare(compiled)
	if err != nil {
		return err
	}
	e.rules.Store(rules)
	return nil
}

// WriteStarter fills dir with a commented example of rules, a data file and a
// test. They change no decision until they are edited. It overwrites nothing.
func WriteStarter(dir string) error {
	if err := bundle.WriteStarter(dir); err != nil {
		return fmt.Errorf("cannot write the policy folder: %w", err)
	}
	return nil
}

// Bundle names the rules that are active.
func (e *Engine) Bundle() string { return "" } // SCAFFOLD
