package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
)

func init() { register(actionCommand) }

func actionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "action", Short: "Act on events: publish, call a webhook, set a variable, throttle or suspend"}
	cmd.AddCommand(actionCreate(a), queryList(a, "action"), queryShow(a, "action"), queryDrop(a, "action"), actionRestraints(a), actionRelease(a))
	return cmd
}

func actionCreate(a *app) *cobra.Command {
	var (
		req                    api.CreateAction
		text                   queryText
		publish, set, throttle string
		suspend                bool
		repeats                int
	)
	cmd := a.control("create NAME [QUERY]", "Do something for each row of a query; the stream NAME records what, and why", func(ctx context.Context, c *api.Client, args []string, r *report) (_ any, err error) {
		if req.Text, err = text.read(args[1:], true); err != nil {
			return nil, err
		}
		req.Name, req.Variables, req.Repeats, req.Do = args[0], text.variables, &repeats, "webhook"
		switch {
		case publish != "":
			req.Do, req.Target = "publish", publish
		case set != "":
			req.Do = "set"
			if req.Target, req.Variable, _ = strings.Cut(set, ":"); req.Variable == "" {
				return nil, misusef("--set is QUERY:VARIABLE")
			}
		case throttle != "":
			var rate node.Size
			if err := rate.UnmarshalText([]byte(strings.TrimSuffix(throttle, "/s"))); err != nil {
				return nil, misusef("--throttle: %v", err)
			}
			req.Do, req.Rate = "throttle", int64(rate)
		case suspend:
			req.Do = "suspend"
		}
		q, err := c.CreateAction(ctx, req)
		r.query(q)
		return q, keepLines(err)
	})
	cmd.Args = cobra.RangeArgs(1, 2)
	cmd.Example = `  weir action create ann.page "SELECT object AS key, seen, expected FROM ann.heat" --webhook https://hooks.example.com/heat
  weir action create ann.winter "SELECT room AS key, 18 AS value FROM weather WHERE celsius < 0" --set ann.cold:limit
  weir action create watch.slow "SELECT object AS principal FROM watch.greed WHERE seen > high" --throttle 64KiB --for 15m`
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&publish, "publish", "", "write each row to this `stream`, under its column key")
	flags.StringVar(&req.Webhook, "webhook", "", "post each row, with its cause, to this `URL`")
	flags.StringVar(&set, "set", "", "set a variable, as `QUERY:VARIABLE`, to the column value, for the column key")
	flags.StringVar(&throttle, "throttle", "", "hold the user in the column principal to this `size` a second")
	flags.BoolVar(&suspend, "suspend", false, "deny everything to the user in the column principal")
	flags.StringVar(&req.For, "for", "", "the `span` for which a restraint lasts, or a variable is held against a lower priority (default 10m)")
	flags.IntVar(&req.Priority, "priority", 0, "a `number` from 0 to 1000; of two actions on one object the higher wins")
	flags.IntVar(&repeats, "repeats", 20, "take this `number` of rounds on one object for a loop, and cut it; 0 for never")
	flags.BoolVar(&req.FromBeginning, "from-beginning", false, "act on what the streams hold already, too")
	text.flags(cmd)
	cmd.MarkFlagsOneRequired("publish", "webhook", "set", "throttle", "suspend")
	cmd.MarkFlagsMutuallyExclusive("publish", "webhook", "set", "throttle", "suspend")
	return cmd
}

func actionRestraints(a *app) *cobra.Command {
	return a.control("restraints", "List the users whom actions have throttled or suspended", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		all, err := c.Restraints(ctx)
		r.row("USER", "IS", "UNTIL", "PRIORITY", "ACTION", "DEED")
		for _, held := range all {
			is := "suspended"
			if held.Rate > 0 {
				is = fmt.Sprintf("throttled to %v/s", node.Size(held.Rate))
			}
			r.row(held.User, is, held.Until.Format(time.RFC3339), strconv.Itoa(held.Priority), cmp.Or(held.Action, "-"), cmp.Or(held.Cause, "-"))
		}
		return all, err
	})
}

func actionRelease(a *app) *cobra.Command {
	return a.control("release USER", "End a throttle or a suspension before its time", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("released %s", args[0])
		return c.Release(ctx, args[0])
	})
}

func describeAction(q api.Query) string {
	a := q.Action
	does := map[string]string{
		"publish": "publishes to " + a.Target, "webhook": "calls " + q.Webhook, "set": fmt.Sprintf("sets :%s of %s", a.Variable, a.Target),
		"throttle": fmt.Sprintf("throttles to %v/s", node.Size(a.Rate)), "suspend": "suspends",
	}[a.Do]
	if a.For != "" {
		does += fmt.Sprintf(", for %s, at priority %d", a.For, a.Priority)
	}
	if a.Repeats != nil && *a.Repeats > 0 {
		does += fmt.Sprintf("; %d rounds are a loop", *a.Repeats)
	}
	return does
}
