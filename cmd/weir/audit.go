package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/smallfile"
)

func init() { register(auditCommand) }

func auditCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Search, export and verify the audit log",
		Long:    "Search, export and verify the audit log. These commands need the audit right on the cluster.",
		Example: "  weir audit search --user alice --since 2h\n  weir audit verify",
	}
	cmd.AddCommand(auditSearch(a), auditExport(a), auditVerify(a), auditKey(a), auditTrim(a), auditStream(a))
	return cmd
}

func auditSearch(a *app) *cobra.Command {
	var q audit.Query
	var kinds []string
	var limit int
	cmd := a.control("search", "List entries, oldest first", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		for _, kind := range kinds {
			q.Kinds = append(q.Kinds, record.EventKind(strings.ReplaceAll(strings.ToLower(kind), "-", " ")))
		}
		if err := q.Check(); err != nil {
			return nil, misuse{err}
		} else if limit < 1 {
			return nil, misusef("--limit must be at least 1\nhint: \"weir audit export\" writes every entry")
		}
		found, err := c.CollectAudit(ctx, q, limit)
		r.auditEntries(found.Entries)
		if found.Next != "" && !a.json {
			r.warnings = append(r.warnings, "there are more entries: raise --limit, or add --after "+found.Next)
		}
		if found.Unreadable > 0 {
			r.warnings = append(r.warnings, `the log is damaged, so entries may be missing; see "weir audit verify"`)
		}
		return found, err
	})
	cmd.Example = `  weir audit search --user alice --since 2h
  weir audit search --kind denied,login-failed --since 2026-03-01 --until 2026-03-02
  weir audit search --kind read --object 'stream:exchange.*' --json`
	flags := cmd.Flags()
	flags.StringVar(&q.User, "user", "", "only this `user`, or subject of a token; * matches anything")
	flags.StringSliceVar(&kinds, "kind", nil, "only these `kinds`, such as login, denied, changed, read or written")
	flags.StringVar(&q.Object, "object", "", "only this `object`, such as stream:quotes; * matches anything")
	flags.StringVar(&q.Text, "text", "", "only entries with this `text` in their reason, or as their token's id")
	pastFlag(cmd, &q.Since, "since", "from this `time`")
	pastFlag(cmd, &q.Until, "until", "up to this `time`")
	flags.IntVar(&limit, "limit", 100, "list at most this `number`")
	flags.StringVar(&q.After, "after", "", "go on from the `place` where the last search stopped")
	return cmd
}

func (r *report) auditEntries(entries []audit.Entry) {
	r.row("TIME", "KIND", "USER", "RIGHT", "OBJECT", "DETAIL")
	for _, e := range entries {
		var details []string
		if e.Partition != nil && e.From != nil && e.To != nil {
			details = append(details, fmt.Sprintf("partition %d, offsets %s", *e.Partition, offsetRange(*e.From, *e.To)))
		}
		if e.Count > 0 {
			details = append(details, fmt.Sprint("records: ", e.Count))
		}
		if e.Reason != "" {
			details = append(details, e.Reason)
		}
		if e.Events > 1 && e.From == nil {
			details = append(details, fmt.Sprint(e.Events, " times"))
		}
		if e.Subject != "" {
			details = append(details, fmt.Sprintf("by the token %.8s of %s", e.Token, e.Subject))
		}
		r.row(e.Time.Format(time.RFC3339), string(e.Kind), cmp.Or(e.User, "-"), cmp.Or(string(e.Right), "-"), cmp.Or(e.Object, "-"), strings.Join(details, "; "))
	}
}

// offsetRange names the first offset and the last.
func offsetRange(from, to int64) string {
	if to == from+1 {
		return fmt.Sprint(from)
	}
	return fmt.Sprintf("%d-%d", from, to-1)
}

func auditExport(a *app) *cobra.Command {
	var req api.ExportAudit
	cmd := &cobra.Command{
		Use: "export [FILE]", Short: "Write the log to a new file or to stdout, as signed JSON Lines", Args: cobra.MaximumNArgs(1),
		Example: "  weir audit export audit.jsonl\n  weir audit export --since 30d > march.jsonl",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.controlClient()
			if err != nil {
				return err
			}
			defer c.Close()
			var lines int
			export := func(w io.Writer) (err error) {
				lines, err = c.ExportAudit(cmd.Context(), req, w)
				return printableRefusal(err)
			}
			if len(args) == 0 || args[0] == "-" {
				err = export(a.stdout)
			} else {
				err = explainCreation(args[0], smallfile.CreateWith(args[0], 0o600, export))
			}
			if err == nil {
				fmt.Fprintf(a.stderr, "exported %s\n", plural.Of(lines-1, "entry"))
			}
			return err
		},
	}
	pastFlag(cmd, &req.Since, "since", "from this `time`")
	return cmd
}

func auditKey(a *app) *cobra.Command {
	cmd := a.control("key", "Print the public key that verifies exports", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		key, err := c.AuditKey(ctx)
		for line := range strings.Lines(key.PEM) {
			r.row(strings.TrimSpace(line))
		}
		return key, err
	})
	cmd.Example = "  weir audit key > gateway.pem"
	return cmd
}

func auditTrim(a *app) *cobra.Command {
	var req api.TrimAudit
	var yes bool
	cmd := a.control("trim --before TIME", "Delete old entries, in a way that still verifies", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		what := "the audit log's entries before " + req.Before.Format(time.RFC3339)
		if !yes && !a.agrees(ctx, "Delete "+what+" for good?") {
			return nil, fmt.Errorf("did not delete %s\nhint: keep a copy with \"weir audit export\", and pass --yes", what)
		}
		trimmed, err := c.TrimAudit(ctx, req)
		r.say("deleted %s", plural.Of(trimmed.Entries, "entry"))
		return trimmed, err
	})
	cmd.Example = "  weir audit export > audit.jsonl && weir audit trim --before 400d --yes"
	pastFlag(cmd, &req.Before, "before", "delete up to this `time`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&req.Force, "force", false, "trim even a log that does not verify")
	_ = cmd.MarkFlagRequired("before") // it exists
	return cmd
}

func auditStream(a *app) *cobra.Command {
	cmd := a.control("stream NAME", "Write the log's events to a new stream too, for queries and models", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		stream, err := c.CreateAuditStream(ctx, api.CreateAuditStream{Name: args[0]})
		r.say("the audit log's events now also go to the stream %s, which you own", args[0])
		return stream, err
	})
	cmd.Example = "  weir audit stream audit\n  weir query run \"SELECT principal, object, reason FROM audit WHERE kind = 'denied'\""
	return cmd
}
