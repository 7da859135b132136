package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/query"
)

// An activation is a bundle, since it has been deciding.
type activation struct {
	folder   bundle.Folder
	compiled *bundle.Bundle
	since    time.Time
}

// errHeldBack marks a bundle with which nothing is wrong.
var errHeldBack = errors.New("the bundle is held back")

// activate verifies and compiles a bundle, and only then swaps it in, in one step.
func (e *Engine) activate(ctx context.Context, folder bundle.Folder) error {
	if e.keys != nil {
		if err := folder.Verify(e.keys, e.cfg.Scope); err != nil {
			return err
		}
	}
	// A mount that is missing, or a deploy halfway through, would lift every filter and mask.
	if e.source() != "" && folder.Empty() {
		return fmt.Errorf("%s holds no rule or data file\nhint: for the shipped rules alone, keep a file there that says \"package weir\"", e.source())
	}
	compiled, err := bundle.Compile(folder)
	if err != nil {
		return err
	}
	rules, err := query.Prepare(compiled)
	if err != nil {
		return err
	}
	if e.cfg.Activating != nil {
		tarball, err := folder.Pack()
		if err != nil {
			return err
		}
		if err := e.cfg.Activating(ctx, compiled.Name, tarball); err != nil {
			return fmt.Errorf("%w: %w", errHeldBack, err)
		}
	}
	e.active.Store(&activation{folder, compiled, e.cfg.Now()})
	e.rules.Store(rules)
	return nil
}

func (e *Engine) source() string {
	if e.server != nil {
		return e.server.Name
	}
	return e.cfg.Dir
}

// Bundle names the rules that are active: "REVISION@DIGEST", or the digest alone
// if the bundle's manifest states no revision.
func (e *Engine) Bundle() string { return e.active.Load().compiled.Name }

// A Status says which bundle is active.
type Status struct {
	Bundle   string
	Source   string // a path or a URL
	Since    time.Time
	Verified bool
	// Problem is why what the source holds now is not active, or cannot be known.
	Problem string
}

// Status describes the active bundle.
func (e *Engine) Status() Status {
	active := e.active.Load()
	return Status{
		Bundle: active.compiled.Name, Source: e.source(), Since: active.since, Verified: e.keys != nil,
		Problem: *cmp.Or(e.problem.Load(), new(string)),
	}
}

// Files returns staff's part of the active bundle, as Config.Archive takes it, and its name.
func (e *Engine) Files() (tarball []byte, name string, err error) {
	active := e.active.Load()
	tarball, err = active.folder.Pack()
	return tarball, active.compiled.Name, err
}
