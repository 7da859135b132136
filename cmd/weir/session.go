package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(sessionCommand) }

func sessionCommand(a *app) *cobra.Command {
	list := a.control("list", "List your sessions, or with the audit right everyone's", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		sessions, err := c.Sessions(ctx)
		r.row("ID", "USER", "ROLES", "LOGIN", "VIA", "PEER", "SINCE", "CLIENT")
		for _, s := range sessions {
			r.row(s.ID, s.User, commas(s.Roles), s.Login, s.Via, s.Peer, s.Since.Format(time.RFC3339), cmp.Or(s.Client, "-"))
		}
		return sessions, err
	})
	list.Example = "  weir session list"
	end := a.control("end ID", "Close a session; its client may log in again", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("ended session %s", args[0])
		return c.EndSession(ctx, args[0])
	})
	end.Example = "  weir session end 5f0c6a1e9b7d4c38a2e1f4d6b8c09a73"
	cmd := &cobra.Command{Use: "session", Short: "See who is connected to the profile's replica", Example: list.Example}
	cmd.AddCommand(list, end)
	return cmd
}
