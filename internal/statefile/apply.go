package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/control/api"
)

// Options say how far applying goes.
type Options struct {
	// Prune removes the grants, views, users and roles that the files' sections leave out.
	Prune bool
	// Confirmed accepts every Risk, and the gateway's own warnings.
	Confirmed bool
	DryRun    bool
}

// Makes reports whether applying with these options makes a change.
func (o Options) Makes(c *Change) bool { return c.ByHand == "" && (c.Action != Remove || o.Prune) }

// A Result lists every difference that was found, and says which were made.
type Result struct {
	Changes  []*Change `json:"changes"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Apply brings a gateway in line with the files. It stops at the first call that fails,
// so that no grant follows a protection that was not set; applying again goes on from there.
func Apply(ctx context.Context, c *api.Client, files *File, options Options) (Result, error) {
	result := Result{Changes: []*Change{}}
	live, changes, err := plan(ctx, c, files, options)
	if err != nil {
		return result, err
	}
	if result.Changes = changes; !live.shown.Complete {
		result.Warnings = []string{"the files were compared only with what you may discover"}
	}
	// A revocation may take grants with it that the files keep. A second round puts them back.
	for round := 1; ; round++ {
		steps := options.stepsOf(changes)
		switch err := options.check(changes); {
		case err != nil, options.DryRun, len(steps) == 0:
			return result, err
		case round > 2:
			return result, fmt.Errorf("%s still differs from the files\nhint: \"weir drift\" shows how the gateway stores it", steps[0].change.Entry)
		case round > 1:
			result.Changes = append(result.Changes, changes...)
		}
		demotes := steps[len(steps)-1].phase == demotingSelf // after which the caller may see too little to compare
		if err := result.run(ctx, c, steps); err != nil || demotes {
			return result, err
		}
		if _, changes, err = plan(ctx, c, files, options); err != nil {
			return result, err
		}
		changes = slices.DeleteFunc(changes, func(c *Change) bool { return !options.Makes(c) })
	}
}

func plan(ctx context.Context, c *api.Client, files *File, options Options) (*Live, []*Change, error) {
	live, err := Export(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	changes, err := live.Plan(files, options)
	return live, changes, err
}

// check refuses, before anything is changed, a plan that could not be carried through.
func (o Options) check(changes []*Change) error {
	for _, c := range changes {
		switch {
		case c.ByHand != "" && c.Action != Remove:
			return fmt.Errorf("cannot alter %s: %s\nhint: correct the files, or drop it and apply again", c.Entry, c.ByHand)
		case c.Risk != "" && !o.Confirmed && !o.DryRun:
			return fmt.Errorf("the change to %s needs confirming: %s\nhint: if that is meant, pass --yes", c.Entry, c.Risk)
		}
	}
	return nil
}

type plannedStep struct {
	step
	change *Change
	last   bool // of its change
}

func (o Options) stepsOf(changes []*Change) (steps []plannedStep) {
	for _, change := range changes {
		for i, s := range change.steps {
			if o.Makes(change) {
				steps = append(steps, plannedStep{s, change, i == len(change.steps)-1})
			}
		}
	}
	slices.SortStableFunc(steps, func(a, b plannedStep) int { return cmp.Compare(a.phase, b.phase) })
	return steps
}

func (r *Result) run(ctx context.Context, c *api.Client, steps []plannedStep) error {
	for putOff := 0; len(steps) > 0; {
		s := steps[0]
		outcome, err := s.call(ctx, c)
		if s.phase == passingOn && hasStatus(err, http.StatusConflict) {
			// The grant that it is passed from may be further on, so it waits behind the others.
			if end := phaseEnd(steps); putOff < end-1 {
				copy(steps, steps[1:end])
				steps[end-1], putOff = s, putOff+1
				continue
			}
		}
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			outcome.Warnings = refusal.Warnings
		}
		for _, warning := range outcome.Warnings {
			r.Warnings = append(r.Warnings, s.change.Entry+": "+warning)
		}
		if err != nil {
			return fmt.Errorf("cannot %s %s: %w", s.change.Action, s.change.Entry, err)
		}
		s.change.Done, steps, putOff = s.last, steps[1:], 0
	}
	return nil
}

func phaseEnd(steps []plannedStep) int {
	if end := slices.IndexFunc(steps, func(s plannedStep) bool { return s.phase != steps[0].phase }); end >= 0 {
		return end
	}
	return len(steps)
}
