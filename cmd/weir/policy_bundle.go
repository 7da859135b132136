package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/policies"
)

func init() {
	registerUnder("policy", policyBuildCommand)
	registerUnder("policy", policyBundleCommand)
}

func policyBuildCommand(a *app) *cobra.Command {
	var options policies.BuildOptions
	var output, key string
	cmd := &cobra.Command{
		Use: "build FOLDER", Short: "Pack rules and data as a bundle, and sign it", Args: cobra.ExactArgs(1),
		Example: `  weir policy build policy --revision "$(git rev-parse --short HEAD)" --key bundle.pem -o bundle.tar.gz`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("key") { // even if empty, as an unset variable leaves it
				if options.SigningKey, err = os.ReadFile(key); err != nil {
					return fmt.Errorf("cannot read the signing key: %w", err)
				}
			} else if options.Scope != "" {
				return misusef("--scope is part of the signature, so it needs --key")
			}
			engine, err := loadBundleAt(cmd.Context(), args[0], policies.Config{}, catalog.Empty())
			if err != nil {
				return err
			}
			tarball, name, err := engine.Build(options)
			if err != nil {
				return err
			}
			if err := os.WriteFile(output, tarball, 0o644); err != nil {
				return fmt.Errorf("cannot write the bundle: %w", err)
			}
			var r report
			r.field("bundle", name)
			r.field("file", output)
			r.field("signed", yesNo(key != ""))
			return a.printResult(map[string]any{"bundle": name, "file": output, "signed": key != ""}, &r)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "bundle.tar.gz", "the `file` to write")
	cmd.Flags().StringVarP(&options.Revision, "revision", "r", "", "the `text` by which audit entries will name the bundle")
	cmd.Flags().StringVar(&key, "key", "", "sign with the private key in this PEM `file`")
	cmd.Flags().StringVar(&options.Scope, "scope", "", "sign only for gateways whose policy.verify.scope is this `text`")
	return cmd
}

func policyBundleCommand(a *app) *cobra.Command {
	var history bool
	var save, at string
	cmd := a.control("bundle", "Show the active bundle, list earlier ones, or download one", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		switch {
		case history:
			return listBundles(ctx, c, r)
		case save != "" || at != "":
			return saveBundle(ctx, c, at, save, r)
		}
		active, err := c.Bundle(ctx)
		r.field("bundle", active.Name)
		r.field("from", active.Source)
		r.field("since", active.Since.Format(time.RFC3339))
		r.field("verified", yesNo(active.Verified))
		if active.Problem != "" {
			r.field("problem", linesOf(active.Problem)...)
		}
		return active, err
	})
	cmd.Example = "  weir policy bundle\n  weir policy bundle --history\n  weir policy bundle --at 2026-03-01T09:00:00Z --save march.tar.gz"
	cmd.Flags().BoolVar(&history, "history", false, "list every bundle that was active")
	cmd.Flags().StringVar(&at, "at", "", "take the bundle that was active at this `moment`, or so long ago, such as 2h")
	cmd.Flags().StringVar(&save, "save", "", "write the bundle to this `file`")
	cmd.MarkFlagsMutuallyExclusive("history", "at")
	cmd.MarkFlagsMutuallyExclusive("history", "save")
	return cmd
}

func listBundles(ctx context.Context, c *api.Client, r *report) (any, error) {
	history, err := c.BundleHistory(ctx)
	r.row("SINCE", "BUNDLE")
	for _, activation := range history {
		r.row(activation.Time.Format(time.RFC3339Nano), activation.Name) // exact, so that --at finds it
	}
	return history, err
}

func saveBundle(ctx context.Context, c *api.Client, at, path string, r *report) (_ any, err error) {
	var when time.Time
	if at != "" {
		if when, err = calendar.Past(at, time.Now(), time.Local); err != nil {
			return nil, misusef("--at: %w", err)
		}
	}
	files, err := c.BundleFiles(ctx, when)
	if err != nil {
		return nil, err
	}
	r.field("bundle", files.Name)
	if path != "" {
		r.field("file", path)
		err = os.WriteFile(path, files.Tarball, 0o600)
	}
	return map[string]string{"name": files.Name, "file": path}, err
}
