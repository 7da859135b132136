package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	register(grantCommand)
	register(revokeCommand)
}

func grantCommand(a *app) *cobra.Command {
	var req api.Rights
	var expires, hours, zone string
	cmd := a.control("grant RIGHT[,RIGHT] OBJECT --to HOLDER", "Give rights to a user or role", func(ctx context.Context, c *api.Client, args []string, r *report) (_ any, err error) {
		req.Rights, req.Object = strings.Split(args[0], ","), args[1]
		result, err := c.Grant(ctx, req)
		for _, g := range result.Grants {
			r.say("granted %s", g)
		}
		if len(result.Grants) == 0 {
			r.say("%s was granted that already", req.Holder)
		}
		r.warnings = result.Warnings
		return result, err
	})
	cmd.Long = `Give rights to a user or role. With the grant right on the object, you give them outright.
With only a passable grant of your own, you pass them on, and they hold for as long as yours does.
Granting again replaces a grant's terms.`
	cmd.Example = `  weir grant read stream:notes --to user:outsider
  weir grant write,create 'stream:exchange.*' --to role:feeds
  weir grant read stream:notes --to user:basic --passable --expires 30d
  weir grant read stream:notes --to user:basic --hours 'mon-fri 09:00-17:00 Europe/Berlin'`
	flags := cmd.Flags()
	flags.StringVar(&req.Holder, "to", "", "the `holder`: user:NAME or role:NAME")
	flags.BoolVar(&req.Passable, "passable", false, "let the holder pass the rights on")
	flags.StringVar(&expires, "expires", "", "end the grant at this `moment`, or after a span such as 8h or 30d")
	flags.StringVar(&hours, "hours", "", "let it hold only in these `hours`, such as 'mon-fri 09:00-17:00 Europe/Berlin'")
	flags.StringVar(&zone, "zone", "", "the time `zone` of --expires and --hours, where they name none (for --expires, default this machine's)")
	// An unset variable in a script must not make a grant last for good.
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		location := time.Local
		if flags.Changed("zone") {
			location, err = calendar.Zone(zone)
		}
		if err == nil && flags.Changed("expires") {
			req.Expires, err = calendar.Future(expires, time.Now(), location)
		}
		if err == nil && flags.Changed("hours") {
			var read *catalog.Hours
			read, err = calendar.Hours(hours, zone)
			req.Hours = read.String()
		}
		return err
	}
	cmd.MarkFlagsOneRequired("to")
	cmd.AddCommand(grantList(a), grantImport(a))
	return cmd
}

func revokeCommand(a *app) *cobra.Command {
	var req api.Rights
	cmd := a.control("revoke RIGHT[,RIGHT] OBJECT --from HOLDER", "Take rights from a user or role, with all that was passed on from them", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Rights, req.Object = strings.Split(args[0], ","), args[1]
		result, err := c.Revoke(ctx, req)
		for _, g := range result.Grants {
			r.say("revoked %s", strings.Join(append([]string{g.Right + " on " + g.Object + " from " + g.Holder}, g.Conditions()...), ", "))
		}
		r.warnings = result.Warnings
		return result, err
	})
	cmd.Example = "  weir revoke read stream:notes --from user:outsider"
	cmd.Flags().StringVar(&req.Holder, "from", "", "the `holder`: user:NAME or role:NAME")
	cmd.Flags().StringVar(&req.PassedBy, "passed-by", "", "take only what this `user` passed on")
	cmd.MarkFlagsOneRequired("from")
	return cmd
}

func grantList(a *app) *cobra.Command {
	var object, holder string
	cmd := a.control("list", "List the grants that you hold or may change", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		grants, err := c.Grants(ctx, object, holder)
		r.row("OBJECT", "HOLDER", "RIGHT", "BY", "AT", "TERMS")
		for _, g := range grants {
			r.row(g.Object, g.Holder, g.Right, g.By, g.At.Format(time.RFC3339), commas(conditionsNow(g)))
		}
		return grants, err
	})
	cmd.Flags().StringVar(&object, "on", "", "only those that reach this `object`")
	cmd.Flags().StringVar(&holder, "to", "", "only those that reach this `holder`, itself or through its roles")
	return cmd
}

func grantImport(a *app) *cobra.Command {
	var req api.Import
	cmd := a.control("import", "Turn the broker's Kafka ACLs into users and grants", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		plan, err := c.Import(ctx, req)
		r.plan(plan)
		return plan, err
	})
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "only say what would be imported")
	return cmd
}

func (r *report) held(grants []api.Grant) {
	var lines []string
	for _, g := range grants {
		lines = append(lines, strings.Join(append([]string{g.Right + " on " + g.Object}, conditionsNow(g)...), ", "))
	}
	r.field("grants", lines...)
}

func conditionsNow(g api.Grant) []string {
	if !g.Expires.IsZero() && !g.Expires.After(time.Now()) {
		return append(g.Conditions(), "expired")
	}
	return g.Conditions()
}

// plan reports a plan as a shell script.
func (r *report) plan(plan api.Plan) {
	r.warnings = plan.Warnings
	for _, user := range plan.Users {
		r.say("weir user create %s --no-password", shellWord(user))
	}
	for _, g := range plan.Grants {
		r.say("weir grant %s %s --to %s", shellWord(strings.Join(g.Rights, ",")), shellWord(g.Object), shellWord(g.Holder))
	}
	for _, skipped := range plan.Skipped {
		r.say("# not granted: %s: %s", skipped.What, skipped.Why)
	}
	switch {
	case len(plan.Grants) == 0:
		r.say("# nothing to grant")
	case plan.Applied:
		r.say("# applied, as revision %d of the catalog", plan.Revision)
	}
}
