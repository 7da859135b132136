package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/progress"
	"github.com/weirproxy/weir/internal/sql"
)

func init() { register(queryCommand) }

func queryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "query", Short: "Run continuous queries over streams, or over files"}
	cmd.AddCommand(queryRun(a), queryCreate(a), queryList(a, "query"), queryShow(a, "query"), queryAlter(a), queryDrop(a, "query"))
	return cmd
}

// A queryText is given as an argument, or in a file.
type queryText struct {
	path      string
	variables map[string]string
}

func (q *queryText) flags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&q.path, "text-file", "f", "", "read the query, SQL or boxes and arrows, from this `file`")
	q.variableFlag(cmd)
}

func (q *queryText) variableFlag(cmd *cobra.Command) {
	cmd.Flags().Func("var", "a variable's value, as `name=value`, or for one key name[key]=value; repeatable", func(text string) error {
		at := strings.Index(text, "=")
		if keyEnds := strings.Index(text, "]="); keyEnds >= 0 && strings.Contains(text[:at], "[") {
			at = keyEnds + 1
		}
		if at <= 0 {
			return errors.New("write name=value")
		}
		if q.variables == nil {
			q.variables = map[string]string{}
		}
		q.variables[text[:at]] = text[at+1:]
		return nil
	})
}

func (q *queryText) read(args []string, needed bool) (string, error) {
	switch {
	case len(args) > 0 && q.path != "":
		return "", misusef("the query is given twice: as an argument, and with -f")
	case len(args) > 0 && queryFileName.MatchString(args[0]):
		return "", misusef("%q is no query; to read one from a file, put -f before it", args[0])
	case len(args) > 0:
		return args[0], nil
	case q.path != "":
		return readQuery(q.path)
	case needed:
		return "", misusef("give the query in quotes, or in a file with -f")
	}
	return "", nil
}

var queryFileName = regexp.MustCompile(`^\S+\.(sql|ya?ml)$`)

func readQuery(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the query: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), sql.MaxScript+1))
	switch text := string(data); {
	case err != nil:
		return "", fmt.Errorf("cannot read the query: %w", err)
	case len(text) > sql.MaxScript:
		return "", fmt.Errorf("%s is longer than a query's limit of %d KiB", path, sql.MaxScript>>10)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s is not text in UTF-8\nhint: save the query as UTF-8", path)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s holds no query", path)
	case !strings.Contains(text, "\n"):
		return strings.ReplaceAll(text, "\r", "\n"), nil // or a comment would run to the end
	default:
		return text, nil
	}
}

func queryCreate(a *app) *cobra.Command {
	var (
		req  api.CreateQuery
		text queryText
	)
	cmd := a.control("create NAME [QUERY]", "Keep a query running; its results are the stream NAME", func(ctx context.Context, c *api.Client, args []string, r *report) (_ any, err error) {
		if req.Text, err = text.read(args[1:], true); err != nil {
			return nil, err
		}
		req.Name, req.Variables = args[0], text.variables
		q, err := c.CreateQuery(ctx, req)
		r.query(q)
		return q, keepLines(err)
	})
	cmd.Args = cobra.RangeArgs(1, 2)
	cmd.Example = `  weir query create ann.turnover "SELECT symbol, SUM(price * volume) AS turnover FROM quotes GROUP BY symbol"
  weir query create ann.hot "SELECT * FROM [value: Number IN Celsius] WHERE value > :limit" --var limit=90
  weir consume ann.hot --from-beginning`
	text.flags(cmd)
	cmd.Flags().BoolVar(&req.FromNow, "from-now", false, "leave out what the streams hold already")
	cmd.Flags().BoolVar(&req.FromHistory, "from-history", false, "begin with the streams' histories")
	cmd.MarkFlagsMutuallyExclusive("from-now", "from-history")
	cmd.Flags().BoolVar(&req.Traces, "traces", false, "pass each event's trace headers on to the results that are made of it alone")
	cmd.Flags().BoolVar(&req.KeepLate, "keep-late", false, "write late events to the stream NAME.late, and do not only count them")
	cmd.Flags().StringVar(&req.Engine, "engine", "", "run it on the engine of this `name` in the gateway's config, such as a Flink cluster")
	cmd.Flags().IntVar(&req.Parallelism, "parallelism", 0, "run this `number` of parts at once, each with some of the partitions")
	offloadFlags(cmd, &req.Offload)
	return cmd
}

func queryAlter(a *app) *cobra.Command {
	var (
		req  api.AlterQuery
		text queryText
	)
	cmd := a.control("alter NAME [QUERY]", "Change a query's text or variables while it runs", func(ctx context.Context, c *api.Client, args []string, r *report) (_ any, err error) {
		if req.Text, err = text.read(args[1:], false); err != nil {
			return nil, err
		}
		req.Variables = text.variables
		q, err := c.AlterQuery(ctx, args[0], req)
		r.query(q)
		return q, keepLines(err)
	})
	cmd.Args = cobra.RangeArgs(1, 2)
	cmd.Example = `  weir query alter ann.hot --var limit=95 --var 'limit[boiler]=140'
  weir query alter ann.hot -f hot.sql`
	text.flags(cmd)
	cmd.Flags().StringArrayVar(&req.Unset, "unset", nil, "take away the value of this `name`, or name[key]; repeatable")
	cmd.Flags().BoolVar(&req.Resume, "resume", false, "go on after a stop, and if you own the query, under your present login")
	offloadFlags(cmd, &req.Offload)
	cmd.Flags().BoolVar(&req.NoOffload, "no-offload", false, "offload no more")
	cmd.MarkFlagsMutuallyExclusive("offload", "no-offload")
	return cmd
}

// kindOf is the command that a query belongs to.
func kindOf(q api.Query) string {
	switch {
	case q.Sink:
		return "sink"
	case q.Action != nil:
		return "action"
	}
	return "query"
}

func withArticle(what string) string {
	if what == "action" {
		return "an " + what
	}
	return "a " + what
}

// absentAs words the lack of a sink or an action, which the gateway knows as queries.
func absentAs(what string, err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Status != http.StatusNotFound {
		return err
	}
	words := strings.NewReplacer("there is no query ", "there is no "+what+" ", `"weir query list"`, `"weir `+what+` list"`)
	return &api.Error{Status: refusal.Status, Message: words.Replace(refusal.Message), Hint: words.Replace(refusal.Hint)}
}

func queryList(a *app, what string) *cobra.Command {
	return a.control("list", "List the "+strings.Replace(what+"s", "ys", "ies", 1)+" that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		all, err := c.Queries(ctx)
		all = slices.DeleteFunc(all, func(q api.Query) bool { return kindOf(q) != what })
		r.row("NAME", "OWNER", "STATE", "EVENTS", "RESULTS", "ERRORS", "LATE")
		for _, q := range all {
			s := q.Status
			if r.row(q.Name, q.Owner, s.State, digits(s.Events), digits(s.Results), digits(s.Errors), digits(s.Late)); s.Reason != "" {
				r.warnings = append(r.warnings, fmt.Sprintf("%s is %s: %s", q.Name, s.State, strings.ReplaceAll(s.Reason, "\nhint: ", "; ")))
			}
		}
		return all, err
	})
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

func queryShow(a *app, what string) *cobra.Command {
	return a.control("show NAME", "Describe "+withArticle(what)+", with the streams that it reads and how far it has got", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		q, err := c.Query(ctx, args[0])
		r.query(q)
		return q, absentAs(what, err)
	})
}

func queryDrop(a *app, what string) *cobra.Command {
	var keep bool
	cmd := a.control("drop NAME", "Delete "+withArticle(what)+", with its state and its streams", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		if what != "query" {
			// The right to drop does not imply that to discover, so a failure here is for the drop to report.
			if q, err := c.Query(ctx, args[0]); err == nil && kindOf(q.Query) != what {
				return nil, fmt.Errorf("%q is no %s\nhint: \"weir %s drop\" deletes it", args[0], what, kindOf(q.Query))
			}
		}
		result, err := c.DropQuery(ctx, args[0], keep)
		r.say("dropped %s %s", what, args[0])
		r.warnings = result.Warnings
		return result, absentAs(what, err)
	})
	cmd.Flags().BoolVar(&keep, "keep-results", false, "leave the stream of its results")
	return cmd
}

func (r *report) lines(label, text string) {
	if text = strings.TrimRight(text, "\r\n"); text != "" {
		r.field(label, strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text), "\n")...)
	}
}

func (r *report) query(q api.QueryDetail) {
	if r.warnings = q.Warnings; q.Name == "" {
		r.lines("plan", q.Plan)
		return
	}
	r.field(kindOf(q.Query), q.Name)
	r.field("owner", q.Owner)
	r.field("created", q.Created.Format(time.RFC3339))
	r.fieldIfSet("engine", q.Engine)
	if q.Parallelism > 1 {
		r.field("parallelism", strconv.Itoa(q.Parallelism))
	}
	if q.Action != nil {
		r.field("does", describeAction(q.Query))
	}
	if d := q.Deploys; d != nil { // --json has the text and the plan
		r.field("deploys", fmt.Sprintf("the model %s, version %d", d.Model, d.Version))
		q.Text, q.Plan = "", ""
	}
	r.lines("text", q.Text)
	r.field("variables", pairs(q.Variables, "=")...)
	r.field("schemas", pairs(q.Schemas, ": ")...)
	r.fieldIfSet("results to", cmp.Or(q.Results, q.Webhook))
	r.field("errors to", q.Errors)
	r.fieldIfSet("late events to", q.Late)
	r.lines("plan", q.Plan)
	r.offload(q.Query)
	r.status(q.Status, q.Version)
}

func pairs(all map[string]string, between string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		lines = append(lines, name+between+all[name])
	}
	return lines
}

func (r *report) status(s progress.Status, newest int) {
	r.fieldIfSet("state", s.State)
	r.lines("reason", s.Reason)
	if r.lines("cause", s.Cause); s.Version == 0 {
		return
	}
	r.fieldIfSet("job", s.Job)
	r.fieldIfSet("replicas", strings.Join(s.Replicas, ", "))
	version := strconv.Itoa(s.Version)
	for _, stream := range slices.Sorted(maps.Keys(s.Since)) {
		version += fmt.Sprintf(", from %s at %v", stream, s.Since[stream])
	}
	if s.Version != newest {
		version += fmt.Sprintf("; %d is to come", newest)
	}
	r.field("version", version)
	if s.Job == "" && len(s.Replicas) > 0 || !s.At.IsZero() {
		r.field("counts", fmt.Sprintf("%d events, %d results, %d errors, %d late; %d bytes of state", s.Events, s.Results, s.Errors, s.Late, s.StateBytes))
	}
	var inputs []string
	for _, in := range s.Inputs {
		line := fmt.Sprintf("%s is not read: %s", in.Stream, in.Why)
		if in.Bound && in.Next == nil {
			line = in.Stream + ": " + in.Why
		} else if in.Bound {
			line = fmt.Sprintf("%s at %v: %s", in.Stream, in.Next, in.Why)
		}
		if !in.Watermark.IsZero() {
			line += "; watermark " + in.Watermark.Format("2006-01-02 15:04:05.000")
		}
		inputs = append(inputs, line)
	}
	r.field("inputs", inputs...)
	if !s.At.IsZero() {
		r.field("as of", s.At.Format(time.RFC3339))
	}
}
