package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/client/query"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func historyQuery(a *app) *cobra.Command {
	r := &running{app: a, request: api.RunQuery{FromHistory: true}}
	var (
		follow bool
		out    string
	)
	cmd := &cobra.Command{
		Use:   "query [QUERY]",
		Short: "Run a query over all that streams have had, and print its final result",
		Long: `Run a query over streams' histories, and then over what only Kafka has yet, with
your rights. A condition on a history's time keeps it from reading the rest.`,
		Example: `  weir history query "SELECT COUNT(*) AS n FROM readings WHERE ts BETWEEN '2026-03-01 09:00' AND '2026-03-01 10:00'"
  weir history query --follow "SELECT sensor, MAX(value) AS high FROM readings GROUP BY sensor"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := r.text.read(args, true)
			if r.request.UntilEnd = !follow; err != nil {
				return err
			} else if out == "" {
				return r.atGateway(cmd.Context(), text)
			}
			return a.export(cmd.Context(), out, func(*api.Client) (api.RunQuery, error) {
				return api.RunQuery{Text: text, Variables: r.text.variables}, nil
			})
		},
	}
	r.text.flags(cmd)
	cmd.Flags().BoolVar(&follow, "follow", false, "print results as they come, and carry on live")
	cmd.Flags().StringVarP(&out, "output", "o", "", "write the result to this .parquet or .csv `file`")
	cmd.MarkFlagsMutuallyExclusive("follow", "output")
	return cmd
}

func historyExport(a *app) *cobra.Command {
	var since, until time.Time
	cmd := &cobra.Command{
		Use:     "export STREAM FILE",
		Short:   "Write what you may read of a history to a .parquet or .csv file, in the clear",
		Example: "  weir history export readings march.parquet --since 2026-03-01 --until 2026-04-01",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.export(cmd.Context(), args[1], func(c *api.Client) (api.RunQuery, error) {
				h, err := c.History(cmd.Context(), args[0])
				return api.RunQuery{Text: query.OfHistory(h.History, since, until)}, err
			})
		},
	}
	pastFlag(cmd, &since, "since", "begin at this `time`")
	pastFlag(cmd, &until, "until", "end before this `time`")
	return cmd
}

func (a *app) export(ctx context.Context, path string, ask func(*api.Client) (api.RunQuery, error)) error {
	if err := query.CheckExport(path); err != nil {
		return misuse{err}
	}
	c, err := a.controlClient()
	if err != nil {
		return err
	}
	defer c.Close()
	req, err := ask(c)
	if err != nil {
		return err
	}
	req.FromHistory, req.UntilEnd = true, true
	rows, err := query.Export(ctx, c, req, path, &query.Printer{Notes: a.stderr})
	switch {
	case errors.Is(err, context.Canceled):
		return client.ErrInterrupted
	case err != nil:
		return keepLines(err)
	case a.json:
		return a.printJSON(map[string]any{"file": path, "rows": rows})
	}
	_, err = fmt.Fprintf(a.stdout, "wrote %s to %s\n", plural.Of(rows, "row"), printable(path))
	return err
}
