package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/review"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/statefile"
)

func init() { registerUnder("policy", policyDiffCommand) }

func policyDiffCommand(a *app) *cobra.Command {
	var c review.Comparison
	var facts catalogFlags
	var at time.Time
	var traffic, earlier string
	var strict bool
	cmd := &cobra.Command{
		Use: "diff BEFORE AFTER", Short: "Show who gains and loses what between two bundles", Args: cobra.ExactArgs(2),
		Long: `Show who gains and loses what between two bundles, each a folder or a tarball: rights, rows,
masks and clearances. A change counts as wider unless it is sure to give nothing new.`,
		Example: `  weir policy diff main/policy policy --state-before main/state --state state --fail-on-wider
  weir policy diff main/policy policy --live --traffic audit.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, clock := cmd.Context(), clockAt(at)
			after, err := facts.read(ctx, a)
			before := after
			if err == nil && cmd.Flags().Changed("state-before") {
				if facts.state == "" || earlier == "" {
					return misusef("--state-before takes a path, and is compared with --state\nhint: write --state-before ../base/catalog --state catalog")
				}
				before, err = statefile.Read(earlier)
			}
			if err != nil {
				return err
			}
			if c.Before, err = loadBundleAt(ctx, args[0], clock, before); err != nil {
				return err
			}
			if c.After, err = loadBundleAt(ctx, args[1], clock, after); err != nil {
				return err
			}
			var changes []review.Change
			if cmd.Flags().Changed("traffic") {
				changes, err = compareTraffic(ctx, c, traffic)
			} else {
				changes, err = c.Everything(ctx)
			}
			if err != nil {
				return err
			}
			var r report
			if r.changes(changes, traffic != ""); facts == (catalogFlags{}) {
				r.warnings = []string{"without --state or --live, the catalog's users, owners and grants are left out"}
			}
			if err := a.printResult(changes, &r); err != nil && !closedPipe(err) {
				return err
			}
			if wider := slices.DeleteFunc(changes, func(c review.Change) bool { return !c.Widens }); strict && len(wider) > 0 {
				return fmt.Errorf("access is wider than before, in %d of the changes", len(wider))
			}
			return nil
		},
	}
	facts.addTo(cmd)
	atFlag(cmd, &at, "the `moment` that rules see (default now)")
	flags := cmd.Flags()
	flags.StringVar(&earlier, "state-before", "", "give BEFORE the state files at this `path`, so that changes to those count too")
	flags.StringVar(&traffic, "traffic", "", "compare only what this export of the audit log records, a `file`")
	flags.BoolVar(&strict, "fail-on-wider", false, "exit with status 1 if anyone may gain anything")
	flags.Func("who", "only this `holder`: user:NAME or role:NAME, or a pattern; repeatable", func(text string) error {
		holder, err := record.ParseObject(text)
		if err != nil || holder.Kind != record.User && holder.Kind != record.Role {
			return errors.New("write user:NAME or role:NAME")
		}
		c.Who = append(c.Who, holder)
		return nil
	})
	flags.Func("on", "only this `object`, or a pattern; repeatable", func(text string) error {
		object, err := record.ParseObject(text)
		c.Objects = append(c.Objects, object)
		return err
	})
	return cmd
}

func compareTraffic(ctx context.Context, c review.Comparison, path string) ([]review.Change, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the traffic: %w", err)
	}
	defer file.Close()
	traffic, err := review.ReadTraffic(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the traffic in %q: %w", path, err)
	}
	return c.Recorded(ctx, traffic)
}

func (r *report) changes(changes []review.Change, counted bool) {
	if len(changes) == 0 {
		r.say("nobody gains or loses anything")
		return
	}
	row := func(uses string, cells ...string) {
		if counted {
			cells = slices.Insert(cells, 1, uses)
		}
		r.row(cells...)
	}
	row("USES", "ACCESS", "WHO", "OBJECT", "WHAT", "CHANGE")
	for _, c := range changes {
		direction := map[bool]string{true: "wider", false: "narrower"}[c.Widens]
		row(strconv.FormatInt(c.Uses, 10), direction, c.Who, c.Object, c.What, c.Before+" -> "+c.After)
	}
}
