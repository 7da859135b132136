package policies

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/remote"
)

// A download follows one bundle server.
type download struct {
	*remote.Client
	// pending is the server's latest tarball, until it is active and kept, or refused.
	pending []byte
	// refusal is what is wrong with the server's latest tarball.
	refusal error
	// newest is when the last good bundle was signed, if signatures are verified and it says.
	newest time.Time
}

// loadFromServer falls back on the copy of the last good bundle, which is verified afresh.
func (e *Engine) loadFromServer(ctx context.Context) error {
	client, err := remote.NewClient(*e.cfg.Server)
	if err != nil {
		return err
	}
	defer client.Close()
	e.server = &download{Client: client}
	kept, unkept := bundle.Folder{}, fs.ErrNotExist
	if client.CopyDir != "" {
		kept, unkept = bundle.Read(client.CopyPath(), bundle.Folder{})
	}
	if unkept == nil && e.keys != nil && kept.Verify(e.keys, e.cfg.Scope) == nil {
		e.server.newest = kept.SignedAt()
	}
	failure := e.poll(ctx, e.activate)
	if e.active.Load() == nil {
		if client.CopyDir == "" || errors.Is(failure, errHeldBack) {
			return failure
		}
		err := unkept
		if err == nil {
			err = e.activate(ctx, kept)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("no earlier bundle is kept, and the server gives no good one: %w", failure)
		} else if err != nil {
			return fmt.Errorf("%w\nnor can the copy of the last one be used: %w", failure, err)
		}
	}
	e.report(ctx, failure)
	return nil
}

func (e *Engine) watchServer(ctx context.Context) {
	defer e.server.Close()
	// Up to a tenth less, so that replicas do not ask in step.
	for every := e.server.Every; pause(ctx, every-rand.N(every/10+1)); {
		e.report(ctx, e.poll(ctx, e.reload))
	}
}

// poll asks the server once, and returns why its bundle is not active and kept.
func (e *Engine) poll(ctx context.Context, activate func(context.Context, bundle.Folder) error) error {
	d := e.server
	tarball, err := d.Fetch(ctx)
	switch {
	case err != nil:
		return err
	case tarball != nil:
		d.pending, d.refusal = tarball, nil
	case d.pending == nil:
		return d.refusal
	}
	folder, err := bundle.Unpack(d.Name, d.pending)
	if active := e.active.Load(); err == nil && (active == nil || !folder.Equal(active.folder)) {
		if err = e.checkNotOlder(folder); err == nil {
			err = activate(ctx, folder)
		}
	}
	if err != nil {
		if !errors.Is(err, errHeldBack) {
			d.pending, d.refusal = nil, err
		}
		return err
	}
	if e.keys != nil {
		d.newest = folder.SignedAt()
	}
	if err := d.Keep(d.pending); err != nil {
		return err
	}
	d.pending = nil
	return nil
}

// checkNotOlder keeps whoever controls the server from bringing back rules that were signed once.
func (e *Engine) checkNotOlder(folder bundle.Folder) error {
	d := e.server
	if !folder.SignedAt().Before(d.newest) {
		return nil
	}
	if err := folder.Verify(e.keys, e.cfg.Scope); err != nil {
		return err
	}
	return fmt.Errorf("bundle %s: its signature is undated, or older than the last good one's, of %s\n"+
		"hint: to go back to earlier rules, sign them again with \"weir policy build\"", d.Name, d.newest.Format(time.RFC3339))
}
