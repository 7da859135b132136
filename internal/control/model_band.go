package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/model"
	"github.com/weirproxy/weir/internal/record"
)

const maxBandPoints = 2000

func init() { route(map[string]handler{"POST /v1/queries/{name}/band": edit((*caller).band)}) }

// band runs a query as the caller, so it shows nothing that the caller could not ask for.
func (c *caller) band(ctx context.Context, name string, req api.AskBand) (api.Band, error) {
	state, band := c.state(), api.Band{Points: []api.Point{}}
	q, err := c.findQuery(state, record.Discover, name)
	if err != nil {
		return band, err
	}
	if q.Deploys == nil {
		return band, invalid("the query %q deploys no model", name)
	}
	m, err := c.findCleared(state, record.Read, q.Deploys.Model)
	if err != nil {
		return band, err
	}
	version := m.Version(q.Deploys.Version)
	if version == nil {
		return band, conflict("the model no longer has version %d\nhint: deploy a newer one", q.Deploys.Version)
	}
	setting := func(variable string) string {
		return cmp.Or(q.Variables[variable+"["+req.Object+"]"], q.Variables[variable])
	}
	if band.Threshold, err = strconv.ParseFloat(setting(model.ThresholdVariable), 64); err != nil {
		band.Threshold = version.Threshold
	}
	variables := map[string]string{"object": req.Object, "context": req.Context}
	if since := setting(model.SinceVariable); since != "" {
		variables[model.SinceVariable] = since
	}
	p, err := c.config.Engine.Prepare(ctx, c.asReader(), engine.Draft{Text: version.Band(), Variables: variables, FromHistory: true, Brief: true})
	if err == nil {
		err = c.config.Engine.Run(ctx, p, engine.Run{Caller: c.asReader(), Valid: c.unexpired, FromHistory: true, UntilEnd: true, Write: func(lines []byte) error {
			return addPoints(&band, lines)
		}})
	}
	if err != nil && ctx.Err() != nil {
		return band, invalid("the series could not be learned again within %v\nhint: \"weir simulate --history --report\" has no limit", requestTimeout)
	}
	return band, fromEngine(err)
}

// addPoints keeps the latest.
func addPoints(band *api.Band, lines []byte) error {
	for text := range bytes.Lines(lines) {
		var line struct{ Row *api.Point }
		if err := json.Unmarshal(text, &line); err != nil {
			return err
		}
		if line.Row != nil {
			band.Points = append(band.Points, *line.Row)
		}
	}
	band.Points = slices.Delete(band.Points, 0, max(0, len(band.Points)-maxBandPoints))
	return nil
}
