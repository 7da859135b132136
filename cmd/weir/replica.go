package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	register(adjustCommand)
	register(restartCommand)
	register(shutdownCommand)
}

func adjustCommand(a *app) *cobra.Command {
	var req api.Adjust
	cmd := a.control("adjust", "Show or change the profile's replica, until it next starts", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		replica, err := c.Adjust(ctx, req)
		r.field("replica", replica.Name)
		r.field("log level", replica.LogLevel)
		r.field("withdrawn", yesNo(replica.Withdrawn))
		return replica, err
	})
	cmd.Example = "  weir adjust --log-level debug\n  weir adjust --withdrawn"
	cmd.Flags().StringVar(&req.LogLevel, "log-level", "", "the `level` of its log: debug, info, warn or error")
	cmd.Flags().BoolFunc("withdrawn", "have it tell load balancers that it is not ready, and serve on", func(text string) error {
		withdrawn, err := strconv.ParseBool(text)
		req.Withdrawn = &withdrawn
		return err
	})
	return cmd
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
