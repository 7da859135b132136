package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	defaultGrace = 7 * 24 * time.Hour
	maxGrace     = 366 * 24 * time.Hour
)

func init() {
	route(map[string]handler{
		"POST /v1/keys/destruction-plan":                 post((*caller).planDestruction),
		"POST /v1/keys/destructions":                     post((*caller).destroyKeys),
		"POST /v1/keys/destructions/{name}/cancellation": edit((*caller).cancelDestruction),
	})
}

// selectKeys checks a request, and the caller's right to make it.
func (c *caller) selectKeys(req api.DestroyKeys) (s keymgmt.Selection, grace time.Duration, err error) {
	s = keymgmt.Selection{Lost: req.Lost, Subject: req.Subject, FirstEpoch: req.FirstEpoch, LastEpoch: req.LastEpoch}
	least := c.config.Keys.LeastGrace()
	if grace = max(defaultGrace, least); req.Grace != "" {
		grace, err = calendar.Span(req.Grace)
	}
	switch epochs := req.FirstEpoch != 0 || req.LastEpoch != 0; {
	case err != nil || grace < least || grace > max(maxGrace, least):
		return s, 0, invalid("the grace period must be from %v to %v, written like 72h or 7d\nhint: keys.least_grace sets the shortest", least, max(maxGrace, least))
	case req.Lost && (req.Subject != nil || req.Stream != "" || epochs):
		return s, 0, invalid("lost keys are given up all together, with no stream, subject or epoch")
	case req.Subject != nil && len(req.Subject) == 0, req.Subject == nil && req.Stream == "" && !req.Lost:
		return s, 0, invalid("name a stream, or a subject")
	case epochs && (req.Subject != nil || req.FirstEpoch == 0 || req.FirstEpoch > req.LastEpoch):
		return s, 0, invalid("epochs count from 1, run from the first to the last, and do not go with a subject")
	case req.Stream == "":
		return s, grace, c.need(record.Destroy, record.TheCluster)
	}
	s.Stream, err = c.findKeys(c.state(), record.Destroy, req.Stream)
	return s, grace, err
}

// noSuchKeys never quotes a subject.
func noSuchKeys(s keymgmt.Selection, err error) error {
	switch {
	case !errors.Is(err, keymgmt.ErrNoKeys):
		return err
	case s.Lost:
		return refuse(http.StatusNotFound, "no key is lost, of the levels that this gateway holds")
	case s.Subject != nil:
		return refuse(http.StatusNotFound, "that subject has no key: it was erased already, or has no record in a stream with per-subject keys\n"+
			"hint: write the name exactly as the records do")
	}
	return refuse(http.StatusNotFound, "the stream has no such key, or it is destroyed already\nhint: \"weir keys list STREAM\" shows its epochs")
}

func (c *caller) planDestruction(ctx context.Context, req api.DestroyKeys) (plan api.DestructionPlan, err error) {
	s, grace, err := c.selectKeys(req)
	if err != nil {
		return plan, err
	}
	found, err := c.config.Keys.Select(ctx, s)
	if err != nil {
		return plan, noSuchKeys(s, err)
	}
	plan, err = c.surveyLosses(ctx, found)
	plan.Grace = grace.String()
	return plan, err
}

func (c *caller) destroyKeys(ctx context.Context, req api.DestroyKeys) (api.Ordered, error) {
	if !req.Confirm {
		plan, err := c.planDestruction(ctx, req)
		if err != nil {
			return api.Ordered{}, err
		}
		refusal := refuse(http.StatusPreconditionRequired, "destroying keys needs confirmation")
		refusal.Warnings = plan.Warnings
		return api.Ordered{}, refusal
	}
	s, grace, err := c.selectKeys(req)
	if err != nil {
		return api.Ordered{}, err
	}
	id, err := c.config.Keys.Destroy(ctx, c.who.Name, s, grace)
	if err != nil {
		return api.Ordered{}, noSuchKeys(s, err)
	}
	c.reportChange(record.Destroy, ownersIn(c.state()).object(s.Stream), "ordered the destruction %s, of %s, in %v", id, s, grace)
	var warnings []string
	if grace == 0 {
		if err := c.config.Keys.Tend(ctx); err != nil {
			warnings = append(warnings, "the gateway keeps trying to complete it: "+oneLine(err))
		}
	}
	return c.ordered(ctx, id, warnings...)
}

func (c *caller) cancelDestruction(ctx context.Context, name string, _ struct{}) (api.Ordered, error) {
	if err := c.config.Keys.Refresh(ctx); err != nil {
		return api.Ordered{}, err
	}
	owners := ownersIn(c.state())
	for _, d := range c.config.Keys.Inventory().Destructions {
		o := owners.object(d.Stream)
		if d.ID.String() != name || !c.may(record.Destroy, o) && !c.may(record.Rotate, o) {
			continue
		}
		if err := c.need(record.Destroy, o); err != nil {
			return api.Ordered{}, err
		}
		if err := c.config.Keys.Cancel(ctx, c.who.Name, d.ID); errors.Is(err, keymgmt.ErrTooLate) {
			return api.Ordered{}, conflict("cannot cancel the destruction %s: %v", d.ID, err)
		} else if err != nil {
			return api.Ordered{}, err
		}
		c.reportChange(record.Destroy, o, "cancelled the destruction %s", d.ID)
		return c.ordered(ctx, d.ID)
	}
	return api.Ordered{}, refuse(http.StatusNotFound, "there is no destruction %.40q\nhint: \"weir keys list\" shows those that you may cancel", name)
}

func (c *caller) ordered(ctx context.Context, id record.ID, warnings ...string) (o api.Ordered, err error) {
	if o.Outcome, err = c.spreadKeys(ctx, warnings...); err != nil {
		return o, err
	}
	for _, d := range destructions(c.config.Keys.Inventory(), ownersIn(c.state()), func(record.ID) bool { return true }) {
		if o.Destruction = d; d.ID == id.String() {
			return o, nil
		}
	}
	return api.Ordered{}, fmt.Errorf("the key log does not show the destruction %s", id)
}

func destructions(keys keymgmt.Inventory, owners keyOwners, shown func(stream record.ID) bool) []api.Destruction {
	list := []api.Destruction{}
	for _, d := range keys.Destructions {
		if shown(d.Stream) {
			list = append(list, api.Destruction{
				ID: d.ID.String(), Stream: owners.name(d.Stream), What: d.What, Keys: d.Keys, User: d.User,
				Ordered: d.Ordered, Due: d.Due, State: d.State, Awaits: d.Awaits,
			})
		}
	}
	return list
}
