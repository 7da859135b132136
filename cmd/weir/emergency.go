package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
)

func init() { register(emergencyCommand) }

func emergencyCommand(a *app) *cobra.Command {
	var configPath, profilePath, reason, who, control, ca string
	lifetime := 15 * time.Minute
	cmd := &cobra.Command{
		Use:   "emergency --reason TEXT",
		Short: "Log in as an admin with the keys, when policy locks everyone out",
		Long: `Write a profile that administers Weir for a short time, whatever the policy bundle says. It
needs the gateway's config and key provider. It reads and writes no stream, and the reason and
all that it does go to the audit log.`,
		Example: `  weir emergency -c gateway/weir.yaml --reason "the new bundle denies every admin"
  weir --profile emergency.yaml user alter alice --add-role admin`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			now := time.Now().UTC().Truncate(time.Second)
			e := login.Emergency{ID: record.NewID(), Who: who, Issued: now, Expires: now.Add(lifetime)}
			if err := e.Check(); err != nil {
				return misuse{err}
			} else if strings.TrimSpace(reason) == "" {
				return misusef("an emergency login needs a reason, for the audit log\nhint: pass --reason TEXT")
			}
			if _, err := os.Lstat(profilePath); err == nil {
				return fmt.Errorf("cannot save the profile %s: %w\nhint: remove that file, or pass --write-profile FILE", profilePath, os.ErrExist)
			}
			config, err := loadConfig(configPath)
			if err != nil {
				return err
			}
			if a.profilePath != "" { // not WEIR_PROFILE, which may be for another gateway
				known, err := a.profile()
				if err != nil {
					return err
				}
				control, ca = cmp.Or(control, known.Control), cmp.Or(ca, known.CA)
			}
			profile, err := config.LocalProfile(control, ca)
			if err != nil {
				return err
			}
			if profile.Token, err = node.Emergency(cmd.Context(), config, e, reason); err != nil {
				return err
			}
			if err := profile.Save(profilePath); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]any{"user": e.User(), "id": e.ID, "expires": e.Expires, "profile": profilePath})
			}
			var r report
			r.field("user", e.User())
			r.field("expires", e.Expires.Format(time.RFC3339))
			r.field("profile", profilePath)
			return r.writeTo(a.stdout)
		},
	}
	flags := cmd.Flags()
	configFlag(cmd, &configPath)
	flags.StringVar(&reason, "reason", "", "why, as `text` for the audit log")
	flags.StringVar(&who, "who", cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "keyholder"), "your `name`, for the audit log")
	spanFlag(cmd, &lifetime, "ttl", "how long it lasts: a `span` of at most 1h (default 15m)")
	flags.StringVar(&profilePath, "write-profile", "emergency.yaml", "the new `file` for the profile")
	flags.StringVar(&control, "control", "", "the control API's `URL` (default: from --profile, or the config)")
	flags.StringVar(&ca, "ca", "", "the `file` of the authority behind the gateway's certificate (default: the one that \"weir init\" wrote)")
	return cmd
}
