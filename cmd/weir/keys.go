package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

const newBackup = `a backup from before now cannot restore later changes to the catalog; run "weir keys export" again`

func init() { register(keysCommand) }

func keysCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "List, rotate, back up and destroy the keys that records are sealed under"}
	cmd.AddCommand(
		keysList(a), keysRotate(a), keysRotateSigning(a), keysRewrap(a), keysDestroy(a), keysErase(a), keysGiveUp(a), keysCancel(a),
		keysExport(a), keysImport(a), keysAcceptLoss(a), keysAddLevel(a), keysCopy(a), keysTend(a),
	)
	return cmd
}

func keysList(a *app) *cobra.Command {
	cmd := a.control("list [STREAM]", "List keys and destructions", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		keys, err := c.Keys(ctx, strings.Join(args, ""))
		r.keys(keys)
		return keys, err
	})
	cmd.Args, cmd.Example = cobra.MaximumNArgs(1), "  weir keys list\n  weir keys list notes"
	return cmd
}

func (r *report) dataKeys(keys []api.DataKey) {
	r.row("STREAM", "LABEL", "EPOCH", "KEY", "CREATED", "STATE", "WRAPPED BY")
	for _, k := range keys {
		r.row(cmp.Or(k.Stream, "("+k.Purpose+")"), cmp.Or(k.Label, "-"), fmt.Sprint(k.Epoch), k.ID, k.Created.Format(time.RFC3339), k.State, cmp.Or(k.WrappingKey, "-"))
	}
}

func (r *report) keys(keys api.Keys) {
	r.warnings = keys.Warnings
	r.dataKeys(keys.Keys)
	if len(keys.Subjects) > 0 {
		r.row()
		r.row("STREAM", "SUBJECTS WITH KEYS")
	}
	for _, stream := range slices.Sorted(maps.Keys(keys.Subjects)) {
		r.row(stream, fmt.Sprint(keys.Subjects[stream]))
	}
	if len(keys.Destructions) > 0 {
		r.row()
		r.row("DESTRUCTION", "STREAM", "WHAT", "KEYS", "BY", "DUE", "STATE")
	}
	for _, d := range keys.Destructions {
		r.row(d.ID, cmp.Or(d.Stream, "(all)"), d.What, fmt.Sprint(d.Keys), d.User, d.Due.Format(time.RFC3339), destructionState(d))
	}
	if keys.SigningKey != "" {
		r.row()
		r.say("signing key %s; trusted: %s", keys.SigningKey, commas(keys.SigningKeys))
	}
}

func keysRotate(a *app) *cobra.Command {
	var all bool
	cmd := a.control("rotate STREAM...", "Seal new records under new keys, on every replica", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		outcome, err := c.RotateKeys(ctx, api.RotateKeys{Streams: args, All: all})
		r.say("rotated the keys of %s", cmp.Or(strings.Join(args, ", "), "every stream, and Weir's own"))
		if all {
			r.warnings = []string{newBackup}
		}
		return outcome, err
	})
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if all == (len(args) > 0) {
			return misusef("name some streams, or else pass --all")
		}
		return nil
	}
	cmd.Long = "Seal new records under new keys, on every replica. Old records open as before."
	cmd.Example = "  weir keys rotate notes\n  weir keys rotate --all"
	cmd.Flags().BoolVar(&all, "all", false, "rotate every stream's keys, and those of Weir's own logs")
	return cmd
}

func keysRotateSigning(a *app) *cobra.Command {
	cmd := a.control("rotate-signing", "Replace the gateway's signing key", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		key, err := c.RotateSigningKey(ctx)
		r.say("the gateway now signs with the key %s; what the old ones signed still verifies", key.ID)
		r.warnings = []string{newBackup}
		return key, err
	})
	cmd.Example = "  weir keys rotate-signing"
	return cmd
}

func keysRewrap(a *app) *cobra.Command {
	cmd := a.control("rewrap", "Put every key under a new wrapping key, and delete the old one", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		outcome, err := c.RewrapKeys(ctx)
		if r.warnings = outcome.Warnings; len(outcome.Warnings) > 0 {
			r.say("rewrapped some of the keys")
		} else {
			r.say("rewrapped every key, and deleted the old wrapping keys")
		}
		return outcome, err
	})
	cmd.Long = `Put every key under a new version of its wrapping key, and delete the old versions at
the key provider. No record is rewritten. If the config names keys.former, this is
what moves the keys from that provider to the new one.`
	cmd.Example = "  weir keys rewrap"
	return cmd
}
