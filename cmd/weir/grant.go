package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	register(grantCommand)
	register(revokeCommand)
}

func grantCommand(a *app) *cobra.Command {
	var holder string
	cmd := a.control("grant RIGHT[,RIGHT] OBJECT --to HOLDER", "Give rights to a user or role", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		result, err := c.Grant(ctx, api.Rights{Rights: strings.Split(args[0], ","), Object: args[1], Holder: holder})
		for _, g := range result.Grants {
			r.say("granted %s on %s to %s", g.Right, g.Object, g.Holder)
		}
		if len(result.Grants) == 0 {
			r.say("%s was granted that already", holder)
		}
		return result, err
	})
	cmd.Example = "  weir grant read stream:notes --to user:outsider\n  weir grant write,create 'stream:exchange.*' --to role:feeds"
	cmd.Flags().StringVar(&holder, "to", "", "the `holder`: user:NAME or role:NAME")
	cmd.MarkFlagsOneRequired("to")
	cmd.AddCommand(grantList(a), grantImport(a))
	return cmd
}

func revokeCommand(a *app) *cobra.Command {
	var holder string
	cmd := a.control("revoke RIGHT[,RIGHT] OBJECT --from HOLDER", "Take rights from a user or role", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		result, err := c.Revoke(ctx, api.Rights{Rights: strings.Split(args[0], ","), Object: args[1], Holder: holder})
		for _, g := range result.Grants {
			r.say("revoked %s on %s from %s", g.Right, g.Object, g.Holder)
		}
		r.warnings = result.Warnings
		return result, err
	})
	cmd.Example = "  weir revoke read stream:notes --from user:outsider"
	cmd.Flags().StringVar(&holder, "from", "", "the `holder`: user:NAME or role:NAME")
	cmd.MarkFlagsOneRequired("from")
	return cmd
}

func grantList(a *app) *cobra.Command {
	var object, holder string
	cmd := a.control("list", "List the grants that you hold or may change", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		grants, err := c.Grants(ctx, object, holder)
		r.row("OBJECT", "HOLDER", "RIGHT", "BY", "AT")
		for _, g := range grants {
			r.row(g.Object, g.Holder, g.Right, g.By, g.At.Format(time.RFC3339))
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
		lines = append(lines, g.Right+" on "+g.Object)
	}
	r.field("grants", lines...)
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
