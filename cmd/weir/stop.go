package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	register(restartCommand)
	register(shutdownCommand)
}

func restartCommand(a *app) *cobra.Command {
	cmd := a.control("restart", "Have the profile's replica drain, read its config again and serve on", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		r.say("the replica is draining, and will start again")
		return c.Restart(ctx)
	})
	cmd.Example = "  weir restart --profile admin.yaml"
	return cmd
}

func shutdownCommand(a *app) *cobra.Command {
	cmd := a.control("shutdown", "Have the profile's replica drain and exit", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		r.say("the replica is draining, and will exit")
		return c.Shutdown(ctx)
	})
	cmd.Example = "  weir shutdown --profile admin.yaml"
	return cmd
}
