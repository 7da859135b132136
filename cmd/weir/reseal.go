package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func init() { registerUnder("stream", streamReseal) }

func streamReseal(a *app) *cobra.Command {
	cmd := a.control("reseal NAME", "Replace the plaintext that a compacted stream still holds", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		result, err := c.Reseal(ctx, args[0], func(so api.Resealed) { fmt.Fprintf(a.stderr, "%s so far\n", plural.Of(so.Resealed, "record")) })
		if err == nil && result.Left > 0 {
			err = fmt.Errorf("resealed %s of %q, and left %d as plaintext; the first is at %s\nhint: write those keys anew or delete them, or wait, and run the command again",
				plural.Of(result.Resealed, "record"), args[0], result.Left, printable(result.Why))
		}
		r.say("resealed %s of %s; the plaintext goes when the broker next compacts it", plural.Of(result.Resealed, "record"), args[0])
		return result, err
	})
	cmd.Long = `Append a sealed copy of each record that is its key's last and is still plaintext, so that
compaction removes the original. A copy never lands after a newer write to its key. Producers
get a retriable error for a moment with each 4 MiB of copies, and consumers see those records again.`
	cmd.Example = "  weir stream alter customers --seal record\n  weir stream reseal customers"
	return cmd
}
