package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(policyCommand) }

func policyCommand(a *app) *cobra.Command {
	var apply bool
	suggest := a.control("suggest", "Turn what observing noted into grants", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		plan, err := c.Suggest(ctx, apply)
		r.plan(plan)
		return plan, err
	})
	suggest.Example = "  weir policy suggest --apply"
	suggest.Flags().BoolVar(&apply, "apply", false, "make the grants")
	cmd := &cobra.Command{Use: "policy", Short: "Check, test and ship rules, and work out who has which rights"}
	cmd.AddCommand(suggest)
	return cmd
}
