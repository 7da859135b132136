package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/node/doctor"
)

func init() { register(doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to mend it",
		Long: `Check the keystore, the policy, the certificates, the brokers and their settings, the
gateway if it is running, and whether the brokers can be reached around Weir. Run it
where the gateway runs. It creates and changes nothing, and exits with 1 if a check
fails; a warning is no failure.`,
		Example: "  weir doctor -c gateway/weir.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(path)
			if err != nil {
				return err
			}
			findings := doctor.Examine(cmd.Context(), config, doctor.Options{})
			if err := a.printFindings(findings); err != nil {
				return err
			}
			var failed []string
			for _, f := range findings {
				if f.Status == doctor.Failed {
					failed = append(failed, f.Check)
				}
			}
			if len(failed) > 0 {
				return fmt.Errorf("these checks failed: %s", strings.Join(slices.Compact(failed), ", "))
			}
			return nil
		},
	}
	configFlag(cmd, &path)
	return cmd
}

func (a *app) printFindings(findings []doctor.Finding) error {
	if a.json {
		return a.printJSON(findings)
	}
	const indent = "                      "
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "%-8s %-12s %s\n", f.Status, f.Check, strings.ReplaceAll(f.Message, "\n", "\n"+indent))
		if f.Remedy != "" {
			fmt.Fprintf(&text, "%shint: %s\n", indent, f.Remedy)
		}
	}
	_, err := fmt.Fprint(a.stdout, text.String())
	return err
}
