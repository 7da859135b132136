package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func keysDestroy(a *app) *cobra.Command {
	var epochs string
	var cmd *cobra.Command
	cmd = a.destruction("destroy STREAM", "Make a stream's records, or some epochs of them, unreadable for good", func(req *api.DestroyKeys, stream string) (err error) {
		if req.Stream = stream; cmd.Flags().Changed("epoch") { // an empty one must not pass for "all"
			req.FirstEpoch, req.LastEpoch, err = parseEpochs(epochs)
		}
		return err
	})
	cmd.Example = "  weir keys destroy notes --epoch 1-3 --dry-run\n  weir keys destroy notes --grace 72h"
	cmd.Flags().StringVar(&epochs, "epoch", "", "destroy only this `epoch`, or a range such as 1-3")
	return cmd
}

func parseEpochs(text string) (first, last uint64, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err = strconv.ParseUint(from, 10, 64)
	if err == nil {
		last, err = strconv.ParseUint(to, 10, 64)
	}
	if err != nil || first == 0 || first > last {
		return 0, 0, misusef("--epoch takes a number from 1, or a range such as 1-3, not %q", text)
	}
	return first, last, nil
}

func keysErase(a *app) *cobra.Command {
	var stream string
	var cmd *cobra.Command
	cmd = a.destruction("erase SUBJECT", "Make one subject's records unreadable for good, in every stream", func(req *api.DestroyKeys, subject string) error {
		// Either, if empty, would widen the destruction.
		if subject == "" || cmd.Flags().Changed("stream") && stream == "" {
			return misusef("the subject or the stream is empty")
		}
		req.Subject, req.Stream = []byte(subject), stream
		return nil
	})
	cmd.Example = "  weir keys erase customer-4711\n  weir keys erase customer-4711 --stream orders --grace 0 --yes"
	cmd.Flags().StringVar(&stream, "stream", "", "erase the subject in this `stream` only")
	return cmd
}

func keysGiveUp(a *app) *cobra.Command {
	cmd := a.destruction("give-up", "Destroy the keys that the key provider can no longer unwrap", func(req *api.DestroyKeys, _ string) error {
		req.Lost = true
		return nil
	})
	cmd.Long = `Destroy the keys that the key provider can no longer unwrap, such as those that were
made between a backup and its import under a new provider. After the grace period,
readers skip their records, and they hold up no export and no other destruction.`
	cmd.Example = "  weir keys give-up --dry-run\n  weir keys give-up --grace 0"
	return cmd
}

// destruction makes a command that shows what would be lost, asks, and gives the order.
func (a *app) destruction(use, short string, pick func(req *api.DestroyKeys, arg string) error) *cobra.Command {
	var (
		req    api.DestroyKeys
		dryRun bool
	)
	cmd := a.control(use, short, func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		if err := pick(&req, strings.Join(args, "")); err != nil {
			return nil, err
		}
		plan, err := c.PlanDestruction(ctx, req)
		if err != nil {
			return nil, err
		}
		if a.warn(plan.Warnings); dryRun {
			r.say("would destroy %s after %s", plural.Of(plan.Keys, "key"), plan.Grace)
			return plan, nil
		}
		if !req.Confirm && !a.agrees(ctx, fmt.Sprintf("Destroy %s after a grace period of %s?", plural.Of(plan.Keys, "key"), printable(plan.Grace))) {
			return nil, errors.New("nothing was destroyed, since that needs confirmation\nhint: read the warnings, and pass --yes")
		}
		req.Confirm = true
		ordered, err := c.DestroyKeys(ctx, req)
		r.ordered(ordered)
		return struct {
			api.Ordered
			Losses []api.Loss `json:"losses"`
		}{ordered, plan.Losses}, err
	})
	cmd.Long = short + `.

The keys seal nothing from now on, so later records are safe. They open until the grace
period ends, and until then "weir keys cancel" withdraws the order. After that the
records are skipped. Backups from "weir keys export" keep the keys until you delete them.`
	cmd.Flags().StringVar(&req.Grace, "grace", "", "the `time` in which the order can be cancelled, such as 72h, 30d or 0 (default 7d)")
	cmd.Flags().BoolVarP(&req.Confirm, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would be lost")
	return cmd
}

func keysCancel(a *app) *cobra.Command {
	cmd := a.control("cancel DESTRUCTION", "Withdraw a destruction within its grace period", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		ordered, err := c.CancelDestruction(ctx, args[0])
		r.ordered(ordered)
		return ordered, err
	})
	cmd.Example = "  weir keys cancel 5f0c6d1e9a7b4c3d8e2f1a0b9c8d7e6f"
	return cmd
}

func (r *report) ordered(o api.Ordered) {
	r.warnings = o.Warnings
	r.field("destruction", o.ID)
	r.field("keys", fmt.Sprint(o.Keys))
	r.field("state", destructionState(o.Destruction))
	if o.State == "pending" {
		r.field("due", o.Due.Format(time.RFC3339))
		r.field("to cancel", "weir keys cancel "+o.ID)
	}
}

func destructionState(d api.Destruction) string {
	if len(d.Awaits) > 0 {
		return d.State + "; old versions are still to be deleted of " + commas(d.Awaits)
	}
	return d.State
}
