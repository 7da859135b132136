package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	signing "github.com/weirproxy/weir/keymgmt/run"
)

func init() { registerUnder("user", userEnrol) }

func userEnrol(a *app) *cobra.Command {
	var path string
	cmd := a.control("enrol NAME --public-key FILE", "Enrol a key with which the user signs as a source", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the public key: %w", err)
		}
		key, err := signing.ParsePublicKey(pem)
		if err != nil {
			return nil, fmt.Errorf("cannot enrol %s: %w", path, err)
		}
		user, err := c.Enrol(ctx, args[0], api.PublicKey(key))
		r.user(user)
		return user, err
	})
	cmd.Aliases = []string{"enroll"}
	cmd.Flags().StringVar(&path, "public-key", "", "the `file` that holds the public key, in PEM")
	cmd.MarkFlagsOneRequired("public-key")
	return cmd
}
