package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/keymgmt"
)

const passphraseUsage = "the `file` that holds the backup's passphrase (default: the one in $" + node.BackupPassphraseVariable + ")"

func keysExport(a *app) *cobra.Command {
	var (
		passphraseFile string
		skipLost       bool
	)
	cmd := a.control("export FILE", "Write an encrypted backup of every key", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		passphrase, err := node.BackupPassphrase(passphraseFile)
		if err != nil {
			return nil, err
		}
		var backup api.Backup
		err = node.SaveBackup(args[0], func() (_ []byte, err error) {
			backup, err = c.ExportKeys(ctx, api.ExportKeys{Passphrase: passphrase.Reveal(), SkipLost: skipLost})
			return backup.File, err
		})
		r.say("wrote %s to %s; keys that are made from now on are not in it", plural.Of(backup.Keys, "key"), args[0])
		if len(backup.Lost) > 0 {
			r.warnings = []string{fmt.Sprintf("left out %s that the key provider can no longer unwrap", plural.Of(len(backup.Lost), "key"))}
			r.dataKeys(backup.Lost)
		}
		return map[string]any{"file": args[0], "keys": backup.Keys, "lost": backup.Lost}, err
	})
	cmd.Long = `Write an encrypted backup of every key. With its passphrase it opens every record that
is sealed so far, even without the key provider, and even after a destruction.`
	cmd.Example = "  weir keys export keys-2026-03-01.pem --passphrase-file backup.passphrase"
	cmd.Flags().BoolVar(&skipLost, "skip-lost", false, "leave out, and list, the keys that the key provider can no longer unwrap")
	cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", passphraseUsage)
	return cmd
}

// withConfig makes a command that needs a gateway's config, and no gateway.
func (a *app) withConfig(use, short string, body func(ctx context.Context, c *node.Config, args []string, r *report) (any, error)) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := loadConfig(path)
			if err != nil {
				return err
			}
			var r report
			result, err := body(cmd.Context(), config, args, &r)
			if err != nil {
				return err
			}
			return a.printResult(result, &r)
		},
	}
	configFlag(cmd, &path)
	return cmd
}

func keysImport(a *app) *cobra.Command {
	var passphraseFile string
	cmd := a.withConfig("import FILE", "Restore the keys from a backup, with no gateway", func(ctx context.Context, c *node.Config, args []string, r *report) (any, error) {
		passphrase, err := node.BackupPassphrase(passphraseFile)
		if err != nil {
			return nil, err
		}
		done, err := node.ImportKeys(ctx, c, args[0], passphrase)
		exported := done.Exported.Format(time.RFC3339)
		r.say("restored %s, and left out %d that are destroyed; now start the replicas", plural.Of(done.Keys, "key"), done.Destroyed)
		r.warnings = []string{
			"the backup is of " + exported + "; if the topic has lost later keys, their records stay unreadable, and lost destructions must be ordered again",
			`if the key provider is a new one, this backup cannot restore later changes to the catalog; run "weir keys export" again`,
		}
		return map[string]any{"keys": done.Keys, "destroyed": done.Destroyed, "cancelled": r.cancelled(done.Cancelled), "exported": exported}, err
	})
	cmd.Long = `Restore the keys from a backup into a topic that is missing, short or whole, under the
key provider that the config names. That may be a new one. No key comes back that the
topic says is destroyed. Stop every replica first.`
	cmd.Example = "  weir keys import keys-2026-03-01.pem --passphrase-file backup.passphrase -c gateway/weir.yaml"
	cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", passphraseUsage)
	return cmd
}

func keysAcceptLoss(a *app) *cobra.Command {
	var yes bool
	cmd := a.withConfig("accept-loss", "Let gateways start on a topic of keys that has lost its end", func(ctx context.Context, c *node.Config, _ []string, r *report) (any, error) {
		a.warn([]string{"records under the lost keys will look planted, lost destructions stay lost, and pending ones will be cancelled"})
		if !yes && !a.agrees(ctx, "Accept the keys as they are?") {
			return nil, errors.New("nothing was changed, since that needs confirmation\nhint: prefer \"weir keys import\"; without a backup, pass --yes")
		}
		cancelled, err := node.AcceptLostKeys(ctx, c)
		r.say("accepted the keys as they are; now start the replicas")
		return map[string]any{"accepted": true, "cancelled": r.cancelled(cancelled)}, err
	})
	cmd.Example = "  weir keys accept-loss -c gateway/weir.yaml"
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// cancelled warns of each destruction that a recovery withdrew, and returns their ids.
func (r *report) cancelled(orders []keymgmt.Destruction) []string {
	ids := []string{}
	for _, d := range orders {
		ids = append(ids, d.ID.String())
		r.warnings = append(r.warnings, fmt.Sprintf("cancelled the destruction %s, of %s, which %q ordered at %s; if it should stand, order it again",
			d.ID, d.What, d.User, d.Ordered.Format(time.RFC3339)))
	}
	return ids
}
