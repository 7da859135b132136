package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/client/query"
	"github.com/weirproxy/weir/internal/control/api"
)

// A running is one "weir query run".
type running struct {
	*app
	text                      queryText
	request                   api.RunQuery
	local                     query.Files
	files, contents, synonyms []string
}

var fileOnlyFlags = []string{"content", "synonyms", "unit", "key", "format", "encoding", "delimiter", "decimal", "dates", "header-line", "no-header", "columns", "text", "null"}

func queryRun(a *app) *cobra.Command {
	r := &running{app: a}
	cmd := &cobra.Command{
		Use:   "run [QUERY]",
		Short: "Print a query's results, live from the gateway or final from files",
		Long: `Run a query without keeping it.

At the gateway it reads the streams from their beginning, with your rights, and
prints results as they come until it is interrupted. A row that is corrected is
printed again with "-", or with --json with "@retract".

With --file it needs no gateway, and prints the final result.`,
		Example: `  weir query run "SELECT symbol, MAX(price) AS high FROM quotes GROUP BY symbol"
  weir query run --until-end "SELECT COUNT(*) AS n FROM quotes"
  weir query run "EXPLAIN SELECT * FROM [value: Number IN Celsius]"
  weir query run --file flights=flights.jsonl "SELECT origin, AVG(delay) AS delay FROM flights GROUP BY origin"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := r.text.read(args, true)
			switch used := slices.IndexFunc(fileOnlyFlags, cmd.Flags().Changed); {
			case err != nil:
				return err
			case len(r.files) > 0 && (r.request.FromNow || r.request.FromHistory):
				return misusef("--from-now and --from-history are for streams, and a file is read whole")
			case len(r.files) > 0 && r.request.Offload != api.Offload{}:
				return misusef("only a gateway can offload, and a file is read here")
			case len(r.files) > 0:
				return r.overFiles(cmd.Context(), text)
			case used >= 0:
				return misusef("--%s goes with --file", fileOnlyFlags[used])
			}
			return r.atGateway(cmd.Context(), text)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	r.text.flags(cmd)
	flags.BoolVar(&r.request.UntilEnd, "until-end", false, "read what the streams hold now, and print the final result")
	flags.BoolVar(&r.request.FromNow, "from-now", false, "leave out what the streams hold already")
	flags.Bool("from-beginning", true, "begin with the oldest records")
	flags.BoolVar(&r.request.FromHistory, "from-history", false, "begin with the streams' histories")
	cmd.MarkFlagsMutuallyExclusive("from-now", "from-beginning", "from-history")
	offloadFlags(cmd, &r.request.Offload)
	flags.StringArrayVar(&r.files, "file", nil, "read a stream from a CSV or JSON Lines file, as `NAME=PATH`; - is standard input; repeatable")
	flags.StringArrayVar(&r.contents, "content", nil, "declare a file's fields, as `NAME=DECLARATION`, in place of inferring them; repeatable")
	flags.StringArrayVar(&r.synonyms, "synonyms", nil, "field `names` with one meaning, with commas between; repeatable")
	flags.StringArrayVar(&r.local.Engine.Units, "unit", nil, "a unit's `definition`, such as \"furlong = 201.168 m\"; repeatable")
	flags.StringVar(&r.local.Rows.Key, "key", "", "the column or JSON `field` that is each row's @key")
	rowsFlags(cmd, &r.local.Rows)
	return cmd
}

func (r *running) overFiles(ctx context.Context, text string) error {
	q := &r.local
	if err := q.Rows.Check(); err != nil {
		return misuse{err}
	}
	q.Text, q.Variables, q.Stdin = text, r.text.variables, r.stdin
	for _, given := range r.files {
		name, path, named := strings.Cut(given, "=")
		if !named {
			name, path = strings.TrimSuffix(filepath.Base(given), filepath.Ext(given)), given
		}
		if name == "" || name == "-" || path == "" {
			return misusef("--file is NAME=PATH, and not %q", given)
		}
		q.Files = append(q.Files, query.File{Name: name, Path: path})
	}
	for _, given := range r.contents {
		name, declaration, _ := strings.Cut(given, "=")
		i := slices.IndexFunc(q.Files, func(f query.File) bool { return f.Name == name })
		if i < 0 {
			return misusef("--content is NAME=DECLARATION, and no --file has the name %.60q", name)
		}
		q.Files[i].Content = declaration
	}
	for _, set := range r.synonyms {
		q.Engine.Synonyms = append(q.Engine.Synonyms, strings.Split(strings.ReplaceAll(set, ", ", ","), ","))
	}
	err := q.Run(ctx, &query.Printer{Out: r.stdout, Notes: r.stderr, JSON: r.json, InFiles: true})
	if errors.Is(err, context.Canceled) {
		return client.ErrInterrupted
	}
	return err
}

func (r *running) atGateway(ctx context.Context, text string) error {
	c, err := r.controlClient()
	if err != nil {
		return err
	}
	defer c.Close()
	r.request.Text, r.request.Variables = text, r.text.variables
	out := &query.Printer{Out: r.stdout, Notes: r.stderr, JSON: r.json, Live: !r.request.UntilEnd}
	err = c.RunQuery(ctx, r.request, out.Line)
	switch ended := out.End(); {
	case ctx.Err() != nil && r.request.UntilEnd:
		return client.ErrInterrupted
	case ctx.Err() != nil || err == nil:
		return ended
	}
	return keepLines(err)
}
