package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

// runHeartbeat keeps a quiet run's connection from looking dead to whatever lies between.
const runHeartbeat = 15 * time.Second

func init() { route(map[string]handler{"POST /v1/runs": post((*caller).runQuery)}) }

// EndRuns ends the queries that are being run over a connection, which would otherwise hold up a shutdown.
func (s *Service) EndRuns() { s.endRuns() }

func (c *caller) runQuery(ctx context.Context, req api.RunQuery) (jsonLines[api.RunLine], error) {
	offload, err := offloadWith(catalog.Offload{}, req.Offload)
	if err != nil {
		return nil, err
	}
	p, err := c.config.Engine.Prepare(ctx, c.asReader(), engine.Draft{Text: req.Text, Variables: settings(req.Variables), FromHistory: req.FromHistory, Brief: true, Offload: offload})
	if err != nil {
		return nil, fromEngine(err)
	}
	if p.Plan.Into != "" && !p.Plan.Explain {
		return nil, invalid("INSERT INTO is for a query that the gateway keeps\nhint: leave it out, or use \"weir query create\"")
	}
	run := engine.Run{Caller: c.asReader(), Valid: c.unexpired, FromHistory: req.FromHistory, UntilEnd: req.UntilEnd}
	if req.FromNow {
		if run.From, err = c.config.Engine.Ends(ctx, p); err != nil {
			return nil, err
		}
	}
	first := api.RunLine{Changes: p.Content.Changes && !req.UntilEnd, Content: p.Content.String(), Warnings: p.Warnings}
	for _, f := range p.Content.Fields {
		first.Columns = append(first.Columns, f.Name)
	}
	if p.Plan.Explain {
		first = api.RunLine{Plan: p.Explanation, Warnings: first.Warnings}
	}
	return func(ctx context.Context, w io.Writer) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.runs, cancel)()
		out := &runWriter{w: w}
		err := out.line(first)
		if run.Write = out.write; err == nil && !p.Plan.Explain {
			err = c.config.Engine.Run(ctx, p, run)
		}
		if c.runs.Err() != nil {
			err = errors.New("the gateway is stopping")
		}
		last := api.RunLine{End: err == nil}
		if err != nil {
			refusal, _ := errors.AsType[*api.Error](fromEngine(err))
			last.Error = cmp.Or(refusal, refuse(http.StatusServiceUnavailable, "%v", err))
		}
		_ = out.line(last) // fails only if the caller has gone
		return nil
	}, nil
}

// unexpired is valid, for a request that may outlast its login.
func (c *caller) unexpired() error {
	if !c.expires.IsZero() && !c.config.Now().Before(c.expires) {
		return errors.New("the login has expired")
	}
	return c.valid()
}

type runWriter struct {
	w     io.Writer
	wrote time.Time
}

func (r *runWriter) line(line api.RunLine) error {
	encoded, _ := json.Marshal(line) // plain data cannot fail
	return r.write(append(encoded, '\n'))
}

func (r *runWriter) write(lines []byte) error {
	if len(lines) == 0 {
		if time.Since(r.wrote) < runHeartbeat {
			return nil
		}
		lines = []byte("\n")
	}
	r.wrote = time.Now()
	if _, err := r.w.Write(lines); err != nil {
		return err
	}
	return r.w.(*pacedWriter).flush()
}
