package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/node"
)

func keysAddLevel(a *app) *cobra.Command {
	cmd := a.withConfig("add-level LEVEL", "Give a level a wrapping key of its own in the keystore", func(_ context.Context, c *node.Config, args []string, r *report) (any, error) {
		r.say("added the level %s to %s", args[0], c.Keys.Keystore)
		r.say("back it up now, copy it to each replica that may open the level, and then run \"weir keys rewrap\"")
		return map[string]string{"level": args[0], "keystore": c.Keys.Keystore}, c.Keys.AddLevel(args[0])
	})
	cmd.Example = "  weir keys add-level secret -c gateway/weir.yaml"
	return cmd
}

func keysCopy(a *app) *cobra.Command {
	var without []string
	cmd := a.withConfig("copy FILE", "Write a keystore for a gateway that must not open some levels", func(_ context.Context, c *node.Config, args []string, r *report) (any, error) {
		r.say("wrote %s, without %s", args[0], commas(without))
		return map[string]any{"keystore": args[0], "without": without}, c.Keys.CopyKeystore(args[0], without)
	})
	cmd.Example = "  weir keys copy edge-keystore.pem --without secret -c gateway/weir.yaml"
	cmd.Flags().StringSliceVar(&without, "without", nil, "leave out this `level`; repeatable")
	cmd.MarkFlagsOneRequired("without")
	return cmd
}

func keysTend(a *app) *cobra.Command {
	cmd := a.withConfig("tend", "Delete old wrapping keys from a keystore that its gateway may not write", func(ctx context.Context, c *node.Config, _ []string, r *report) (any, error) {
		r.say("the key provider is up to date")
		return map[string]bool{"tended": true}, node.TendKeys(ctx, c)
	})
	cmd.Long = `Do once what a gateway does by itself: carry out the destructions that are due, rewrap
the surviving keys, delete old wrapping keys, and replace a signing key that was rotated.
Run it on the original of a keystore that gateways get read-only, and hand that out again.`
	cmd.Example = "  weir keys tend -c gateway/weir.yaml"
	return cmd
}
