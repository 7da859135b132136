package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/statefile"
)

func init() {
	register(exportCommand)
	register(applyCommand)
	register(driftCommand)
}

func (a *app) liveState(ctx context.Context) (*statefile.Live, error) {
	c, err := a.controlClient()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return statefile.Export(ctx, c)
}

func exportCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "export [FOLDER | FILE.yaml]", Short: "Write roles, users, streams, views and grants as YAML", Args: cobra.MaximumNArgs(1),
		Example: "  weir export catalog\n  weir export > everything.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			live, err := a.liveState(cmd.Context())
			if err != nil {
				return printableError(err)
			}
			switch a.warn(live.Warnings()); {
			case len(args) > 0:
				paths, err := live.Write(args[0], force)
				if err != nil {
					return err
				}
				var r report
				r.field("wrote", paths...)
				return a.printResult(map[string][]string{"files": paths}, &r)
			case a.json:
				return a.printJSON(live.Compact())
			}
			text, err := live.YAML()
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace files that exist")
	return cmd
}

func applyCommand(a *app) *cobra.Command {
	var options statefile.Options
	cmd := &cobra.Command{
		Use: "apply PATH", Short: "Bring the gateway in line with YAML files", Args: cobra.ExactArgs(1),
		Example: "  weir apply catalog --dry-run\n  weir apply catalog --prune",
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := statefile.Load(args[0])
			if err != nil {
				return printableError(err)
			}
			c, err := a.controlClient()
			if err != nil {
				return err
			}
			defer c.Close()
			result, failure := statefile.Apply(cmd.Context(), c, files, options)
			if failure == nil {
				return a.printResult(result, reportApplied(result, options))
			}
			if len(result.Changes) > 0 {
				_ = a.printResult(result, reportApplied(result, options)) // the failure matters more
			}
			return printableError(failure)
		},
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "list the changes, and make none")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the grants, views, users and roles that the files leave out; never a stream")
	cmd.Flags().BoolVarP(&options.Confirmed, "yes", "y", false, "also make changes that protect less, or let the broker delete records")
	return cmd
}

func reportApplied(result statefile.Result, options statefile.Options) *report {
	r, made, planned := &report{warnings: result.Warnings}, 0, 0
	for _, change := range result.Changes {
		verb := string(change.Action)
		switch makes := options.Makes(change); {
		case change.Done:
			made++
		case makes && options.DryRun:
			verb, planned = "would "+verb, planned+1
		case makes:
			verb = "did not " + verb
		default:
			verb = "keep"
		}
		r.change(verb, change)
		if change.Action == statefile.Remove && change.ByHand == "" && !options.Prune {
			r.say("    it is not in the files; --prune removes it")
		}
	}
	if options.DryRun {
		r.say("changes to make: %d", planned)
	} else {
		r.say("changes made: %d", made)
	}
	return r
}

func (r *report) change(verb string, change *statefile.Change) {
	r.say("%s %s", verb, change.Entry)
	for _, d := range change.Differences {
		if change.Action == statefile.Create {
			r.say("    %s", d.Wanted())
		} else {
			r.say("    %s", d)
		}
	}
	if change.Risk != "" && !change.Done {
		r.say("    needs --yes: %s", change.Risk)
	}
	if change.ByHand != "" {
		r.say("    only by hand: %s", change.ByHand)
	}
}

var driftWords = map[statefile.Action]string{statefile.Create: "missing", statefile.Alter: "changed", statefile.Remove: "extra"}

func driftCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "drift PATH", Short: "Compare the gateway with YAML files, and fail if they differ", Args: cobra.ExactArgs(1),
		Example: "  weir drift catalog",
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := statefile.Load(args[0])
			if err != nil {
				return printableError(err)
			}
			live, err := a.liveState(cmd.Context())
			if err != nil {
				return printableError(err)
			}
			changes, err := live.Plan(files, statefile.Options{})
			if err != nil {
				return printableError(err)
			}
			r := report{warnings: live.Warnings()}
			for _, change := range changes {
				r.change(driftWords[change.Action], change)
			}
			r.say("differences: %d", len(changes))
			if err := a.printResult(statefile.Result{Changes: changes}, &r); err != nil || len(changes) == 0 {
				return err
			}
			return fmt.Errorf("the gateway has drifted from the files\n"+
				"hint: \"weir apply %s\" follows the files, and \"weir export %[1]s --force\" the gateway", args[0])
		},
	}
}
