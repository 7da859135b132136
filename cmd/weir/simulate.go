package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/client/query"
	"github.com/weirproxy/weir/internal/client/simulate"
	"github.com/weirproxy/weir/internal/model"
	"github.com/weirproxy/weir/policies"
)

func init() { register(simulateCommand) }

// A simulation is one "weir simulate".
type simulation struct {
	*app
	simulate.Simulator
	text                  queryText
	history               bool
	scoresPath, checkPath string
}

// flagsOnlyFor names the flags that go with just some of --model, --query and --policy.
var flagsOnlyFor = map[string][]string{
	"season": {"model"}, "on-drift": {"model"}, "scores": {"model"}, "value": {"model"},
	"time": {"model", "query"}, "by": {"model", "query"}, "labels": {"model", "query"}, "var": {"query"},
	"since": {"model", "policy"}, "until": {"model", "policy"}, "user": {"policy"}, "state": {"policy"}, "live": {"policy"},
}

func simulateCommand(a *app) *cobra.Command {
	s := &simulation{app: a}
	cmd := &cobra.Command{
		Use:   "simulate (--model NAME | --query QUERY | --policy BUNDLE) (FILE | --history)",
		Short: "Replay a file, or history, through a model, a query or a policy",
		Long: `Replay a CSV or JSON Lines file, or - for standard input, as fast as it can be
read. That needs no gateway. With --history, replay what a gateway has kept.
Nothing is stored, and no action is taken.

A model scores each row from 0 to 1 before it learns from it. A score above 0.5
is an alert, which says what was seen and what was expected.`,
		Example: `  weir simulate --model default series.csv --scores out.csv
  weir simulate --model seasonal --against default --labels incidents.csv --report report.html series.csv
  weir simulate --model ann.heat --against ann.heat@1 --history --since 30d
  weir simulate --query hot.sql readings.jsonl --keep hot.test.json && weir simulate --check hot.test.json
  weir simulate --policy new --against policy --live --user basic --stream quotes --history`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.check(cmd, args); err != nil {
				return err
			}
			return s.replay(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Model, "model", "", "the model's `name`: default, seasonal, change, shape, or a gateway's, as NAME or NAME@VERSION")
	flags.StringVar(&s.Query, "query", "", "a `query`: its text, its .sql or .yaml file, or the name of a gateway's query or action")
	flags.StringVar(&s.Policy, "policy", "", "the `path` of a bundle, under which --user reads --stream")
	flags.StringVar(&s.Against, "against", "", "print only what differs from the results of this `other` model, query or bundle")
	flags.StringVar(&s.Labels, "labels", "", "print how well the results mark the windows in this `file`, which has start, end and perhaps object")
	flags.StringVar(&s.Report, "report", "", "write a page with plots to this HTML `file`")
	flags.StringVar(&s.Keep, "keep", "", "keep the run and its results in this `file`, as a test")
	flags.StringVar(&s.checkPath, "check", "", "replay the run that is kept in this `file`, and fail if its results differ")
	flags.BoolVar(&s.history, "history", false, "replay history, in place of a file")
	flags.StringVar(&s.Stream, "stream", "", "the `name` of the stream that is replayed, or that the file stands for")
	pastFlag(cmd, &s.Since, "since", "begin history at this `time`")
	pastFlag(cmd, &s.Until, "until", "end history before this `time`")
	flags.StringVar(&s.Config.Season, "season", "", "the `period` in which the series repeats: day (the default), or week")
	flags.StringVar(&s.Config.OnDrift, "on-drift", "", "a model's `response` when it no longer fits: warn (the default), or relearn")
	flags.StringVar(&s.scoresPath, "scores", "", "write every row's score to this CSV `file`; - is standard output, in place of the alerts")
	flags.StringVar(&s.Columns.Time, "time", "", "the `column` of times (default: timestamp, time, or the only one)")
	flags.StringVar(&s.Columns.Value, "value", "", "the `column` to model (default: value, or the only one of numbers)")
	flags.StringVar(&s.Columns.By, "by", "", "keep a model for each value of this `column`")
	s.text.variableFlag(cmd)
	flags.StringVar(&s.User, "user", "", "the `name` of the reader, under a policy")
	flags.StringVar(&s.State, "state", "", "take users, streams and grants from this `path`, as \"weir export\" writes them")
	flags.BoolVar(&s.Live, "live", false, "take users, streams and grants from the gateway")
	flags.StringVar(&s.Rows.Key, "key", "", "the column or JSON `field` that is each row's key")
	rowsFlags(cmd, &s.Rows)
	cmd.MarkFlagsMutuallyExclusive("model", "query", "policy", "check")
	cmd.MarkFlagsMutuallyExclusive("state", "live")
	return cmd
}

func (s *simulation) check(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	s.File, s.Variables = append(args, "")[0], s.text.variables
	for name, subjects := range flagsOnlyFor {
		if given(name) && !slices.ContainsFunc(subjects, given) && s.Model+s.Query+s.Policy != "" {
			return misusef("--%s goes with --%s", name, subjects[0])
		}
	}
	outputs := []string{s.scoresPath, s.Keep, s.Report}
	switch {
	case s.checkPath != "" && (s.File != "" || s.history || s.Against+s.Labels+s.Keep+s.Report+s.scoresPath != ""):
		return misusef("--check takes all that it needs from its file")
	case s.checkPath != "":
		return nil
	case s.Model+s.Query+s.Policy == "":
		return misusef("--model, --query or --policy says what to replay the file through\nhint: --model default needs no tuning")
	case (s.File != "") == s.history:
		return misusef("name a file to replay, or else pass --history")
	case !s.history && (given("since") || given("until")):
		return misusef("--since and --until go with --history")
	case s.File == "-" && s.Against+s.Keep != "":
		return misusef("standard input cannot be read again, as --against and --keep need\nhint: save it to a file")
	case s.Policy != "" && (s.User == "" || s.Stream == ""):
		return misusef("--policy needs --user and --stream, to say who reads what")
	case slices.ContainsFunc(outputs, func(out string) bool { return s.isInput(out, s.File) || s.isInput(out, s.Labels) }):
		return misusef("--scores, --keep or --report names the input, which it would overwrite")
	}
	if err := errors.Join(model.Config{Kind: model.Default, Season: cmp.Or(s.Config.Season, model.Day), OnDrift: s.Config.OnDrift}.Check(), s.Rows.Check()); err != nil {
		return misuse{err}
	}
	return nil
}

func (s *simulation) isInput(output, input string) bool {
	written, _ := os.Stat(output) // nil is like no file
	read, _ := os.Stat(input)
	if file, ok := s.stdin.(*os.File); ok && input == "-" {
		read, _ = file.Stat()
	}
	return os.SameFile(written, read)
}

func (s *simulation) replay(ctx context.Context) (err error) {
	s.Stdin, s.Out = s.stdin, &query.Printer{Out: s.stdout, Notes: s.stderr, JSON: s.json}
	s.Gateway, s.ReadQuery, s.LoadPolicy = s.controlClient, readQuery, s.loadPolicy
	var scores *os.File
	switch s.scoresPath {
	case "":
	case "-":
		s.Out.Out, s.Scores = io.Discard, func() (io.Writer, error) { return s.stdout, nil }
	default:
		s.Scores = func() (_ io.Writer, err error) {
			scores, err = os.Create(s.scoresPath)
			return scores, err
		}
	}
	if s.checkPath != "" {
		err = s.Check(ctx, s.checkPath)
	} else {
		err = s.Simulate(ctx)
	}
	if scores != nil {
		err = errors.Join(err, scores.Close())
	}
	if errors.Is(err, context.Canceled) {
		return client.ErrInterrupted
	}
	return keepLines(err)
}

func (s *simulation) loadPolicy(ctx context.Context, path string, r simulate.Run) (*policies.Engine, error) {
	state, err := (&catalogFlags{state: r.State, live: r.Live}).read(ctx, s.app)
	if err != nil {
		return nil, printableError(err)
	}
	return loadBundleAt(ctx, path, policies.Config{Secret: []byte("the hashes of a simulation are its own")}, state)
}
