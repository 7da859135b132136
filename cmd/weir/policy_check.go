package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/statefile"
	"github.com/weirproxy/weir/policies"
)

func init() {
	registerUnder("policy", policyCheckCommand)
	registerUnder("policy", policyTestCommand)
}

// catalogFlags choose the users and streams that a local bundle is tried on.
type catalogFlags struct {
	state string
	live  bool
}

func (f *catalogFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.state, "state", "", "take users, streams and grants from this `path`, as \"weir export\" writes them")
	cmd.Flags().BoolVar(&f.live, "live", false, "take users, streams and grants from the gateway")
	cmd.MarkFlagsMutuallyExclusive("state", "live")
}

func (f *catalogFlags) read(ctx context.Context, a *app) (*catalog.State, error) {
	if f.state != "" {
		return statefile.Read(f.state)
	}
	if !f.live {
		return catalog.Empty(), nil
	}
	live, err := a.liveState(ctx)
	if err != nil {
		return nil, err
	}
	return live.Catalog()
}

func loadBundleAt(ctx context.Context, path string, config policies.Config, state *catalog.State) (*policies.Engine, error) {
	if path == "" { // it would mean the shipped rules, which pass every check
		return nil, misusef("the bundle's path is empty")
	}
	config.Dir, config.Catalog = path, func() *catalog.State { return state }
	engine, err := policies.Load(ctx, config)
	if err != nil {
		return nil, printableError(err)
	}
	return engine, nil
}

func policyCheckCommand(a *app) *cobra.Command {
	var facts catalogFlags
	var config policies.Config
	var key, registryFrom string
	cmd := &cobra.Command{
		Use: "check [BUNDLE]", Short: "Find mistakes in a folder or tarball of rules, or in the gateway's", Args: cobra.MaximumNArgs(1),
		Example: "  weir policy check policy --state catalog\n  weir policy check bundle.tar.gz --key bundle.pub --live\n  weir policy check",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if slices.ContainsFunc([]string{"state", "live", "key", "scope", "schemas-from"}, cmd.Flags().Changed) && len(args) == 0 {
				return misusef("name the folder or tarball to check\nhint: with no argument and no flags, the gateway checks its active bundle")
			}
			if cmd.Flags().Changed("key") {
				if config.VerificationKeys, err = os.ReadFile(key); err != nil {
					return fmt.Errorf("cannot read the verification key: %w", err)
				}
			} else if config.Scope != "" {
				return misusef("--scope is part of the signature, so it needs --key")
			}
			if registryFrom != "" {
				if config.Schemas, err = node.SchemasFrom(cmd.Context(), registryFrom); err != nil {
					return err
				}
			}
			var checked api.Checked
			if len(args) == 0 {
				checked, err = a.checkActiveBundle(cmd.Context())
			} else {
				checked, err = a.checkLocalBundle(cmd.Context(), args[0], config, facts)
			}
			if err != nil {
				return err
			}
			return a.printChecked(checked)
		},
	}
	facts.addTo(cmd)
	cmd.Flags().StringVar(&key, "key", "", "demand a signature by a public key in this PEM `file`")
	cmd.Flags().StringVar(&registryFrom, "schemas-from", "", "try paths against the Schema Registry that this config `file` names")
	cmd.Flags().StringVar(&config.Scope, "scope", "", "the `text` that the signature must have as its scope")
	return cmd
}

func (a *app) checkActiveBundle(ctx context.Context) (api.Checked, error) {
	c, err := a.controlClient()
	if err != nil {
		return api.Checked{}, err
	}
	defer c.Close()
	return c.CheckBundle(ctx)
}

func (a *app) checkLocalBundle(ctx context.Context, path string, config policies.Config, facts catalogFlags) (api.Checked, error) {
	state, err := facts.read(ctx, a)
	if err != nil {
		return api.Checked{}, printableError(err)
	}
	engine, err := loadBundleAt(ctx, path, config, state)
	if err != nil {
		return api.Checked{}, err
	}
	checked := api.Checked{Bundle: engine.Bundle(), Findings: []api.Finding{}}
	findings, err := engine.Check(ctx)
	for _, finding := range findings {
		checked.Findings = append(checked.Findings, api.Finding(finding))
	}
	return checked, err
}

func (a *app) printChecked(checked api.Checked) error {
	var r report
	failures := 0
	for _, finding := range checked.Findings {
		level := "warning"
		if finding.Error {
			level, failures = "error", failures+1
		}
		r.sayIndented(fmt.Sprintf("%s: %s: %s", finding.Where, level, finding.Message))
	}
	r.say("bundle %s: %s, %s", checked.Bundle, plural.Of(failures, "error"), plural.Of(len(checked.Findings)-failures, "warning"))
	if err := a.printResult(checked, &r); err != nil || failures == 0 {
		return err
	}
	return errors.New("the bundle does not pass the check")
}

func policyTestCommand(a *app) *cobra.Command {
	var facts catalogFlags
	var matching string
	var verbose bool
	cmd := &cobra.Command{
		Use: "test BUNDLE", Short: "Run a bundle's Rego tests, with the shipped rules beside them", Args: cobra.ExactArgs(1),
		Example: "  weir policy test policy\n  weir policy test policy --state catalog --run support -v",
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := facts.read(cmd.Context(), a)
			if err != nil {
				return printableError(err)
			}
			engine, err := loadBundleAt(cmd.Context(), args[0], policies.Config{}, state)
			if err != nil {
				return err
			}
			results, err := engine.Test(cmd.Context(), matching)
			if err != nil {
				return printableError(err)
			}
			return a.printTests(results, verbose)
		},
	}
	facts.addTo(cmd)
	cmd.Flags().StringVar(&matching, "run", "", "run only the tests whose names match this `regex`")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list the tests that pass too")
	return cmd
}

func (a *app) printTests(results []policies.TestResult, verbose bool) error {
	var r report
	counts := map[string]int{}
	for _, test := range results {
		verdict := "FAIL"
		if test.Skipped {
			verdict = "SKIP"
		} else if test.Passed {
			verdict = "PASS"
		}
		if counts[verdict]++; verdict != "PASS" || verbose {
			r.sayIndented(fmt.Sprintf("%s %s (%s)\n%s\n%s", verdict, test.Name, test.Where, test.Why, test.Output))
		}
	}
	r.say("%d passed, %d failed, %d skipped", counts["PASS"], counts["FAIL"], counts["SKIP"])
	switch err := a.printResult(results, &r); {
	case err != nil:
		return err
	case counts["FAIL"] > 0:
		return errors.New("the bundle does not pass its tests")
	case counts["PASS"] == 0:
		return errors.New("no test ran\nhint: a test is a rule whose name begins with test_, in a file whose name ends in _test.rego")
	}
	return nil
}

// sayIndented says the first line, and the others beneath it.
func (r *report) sayIndented(text string) {
	indent := ""
	for _, line := range linesOf(text) {
		r.say("%s%s", indent, line)
		indent = "    "
	}
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
}

// printableError keeps the lines of an error that may quote a file.
func printableError(err error) error {
	lines := linesOf(err.Error())
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return errors.New(strings.Join(lines, "\n"))
}
