package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/smallfile"
)

func init() { register(produceCommand) }

// A production is one run of "weir produce".
type production struct {
	*app
	rows    rows.Options
	op      string
	headers []string
	dryRun  bool

	template client.Template
	input    string // its name in messages
}

func produceCommand(a *app) *cobra.Command {
	p := &production{app: a}
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE]",
		Short: "Write the rows of a CSV or JSON Lines file to a stream",
		Long: `Write each row of FILE, or of standard input, to a stream as one record.

A line of JSON is sent as it is, and a CSV row becomes a JSON object. A file is
checked whole first, so a bad row sends nothing; a pipe is sent as it arrives.
If the profile has a source key, the records are signed.`,
		Example: `  weir produce quotes stocks.csv --key symbol
  weir produce quotes stocks.csv --dry-run
  tail -f app.log | weir produce notes --format lines`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := p.run(cmd.Context(), args[0], append(args, "-")[1])
			if errors.Is(err, context.Canceled) {
				return client.ErrInterrupted
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&p.rows.Key, "key", "", "the column or JSON `field` that holds each record's key")
	flags.StringVar(&p.op, "op", "", "the `operation`: insert, update or delete; delete with --key sends tombstones")
	flags.StringArrayVar(&p.headers, "header", nil, "a header for every record, as `name=value`; repeatable")
	flags.BoolVar(&p.dryRun, "dry-run", false, "print the records and send nothing; needs no profile")
	rowsFlags(cmd, &p.rows)
	return cmd
}

func rowsFlags(cmd *cobra.Command, o *rows.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Format, "format", "", "the input's `format`: csv, jsonl, json or lines (default: from its name or content)")
	flags.StringVar(&o.Encoding, "encoding", "", "the input's `charset`, such as windows-1252 (default: UTF-8 or UTF-16)")
	flags.StringVar(&o.Delimiter, "delimiter", "", "CSV: the `character` between cells, or tab (default: one of , ; tab |)")
	flags.StringVar(&o.Decimal, "decimal", "", "CSV: the decimal `mark`: point for 1,234.5 or comma for 1.234,5")
	flags.StringVar(&o.Dates, "dates", "", "CSV: the `order` of dates such as 01/02/2024, day-first or month-first; they become 2024-02-01")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "CSV: the `line` that names the columns; those above it are skipped")
	flags.BoolVar(&o.NoHeader, "no-header", false, "CSV: no line names the columns")
	flags.StringSliceVar(&o.Columns, "columns", nil, "CSV: `names` for the columns, in place of the header's")
	flags.StringSliceVar(&o.Text, "text", nil, "CSV: `columns` to take as text even if they hold numbers; * for all")
	flags.StringArrayVar(&o.Null, "null", nil, "CSV: a `cell` that means null, such as NA; repeatable")
}

func (p *production) run(ctx context.Context, topic, path string) (err error) {
	if p.template, err = client.NewTemplate(topic, p.op, p.headers); err != nil {
		return misuse{err}
	}
	if err := p.rows.Check(); err != nil {
		return misuse{err}
	}
	input := p.stdin
	if p.input = "standard input"; path != "-" {
		p.input, p.rows.Name = path, path
		file, err := os.Open(path)
		if err != nil {
			return p.unreadable(err)
		}
		defer file.Close()
		input = file
	}
	p.rows.Note = func(note string) { fmt.Fprintf(p.stderr, "%snote: %s: %s\n", p.eraser(), p.input, note) }
	if p.dryRun {
		return p.print(ctx, input)
	}
	return p.send(ctx, input)
}

func (p *production) unreadable(err error) error {
	return smallfile.Unreadable(p.input, err)
}

func (p *production) print(ctx context.Context, input io.Reader) error {
	in, err := rows.Open(ctx, input, p.rows)
	if err != nil {
		return p.unreadable(err)
	}
	defer in.Close()
	printer := client.NewPrinter(p.stdout, p.json, isTerminal(p.stdout))
	for count := int64(0); ; count++ {
		row, err := in.Next()
		if errors.Is(err, io.EOF) {
			fmt.Fprintf(p.stderr, "would store %s in %q\n", plural.Of(count, "record"), p.template.Topic)
			return nil
		} else if err != nil {
			return p.unreadable(err)
		}
		if err := printer.Print([]*kgo.Record{p.template.Record(row)}); err != nil {
			return err
		}
	}
}

func (p *production) send(ctx context.Context, input io.Reader) error {
	profile, err := p.profile()
	if err != nil {
		return err
	}
	producer, err := client.NewProducer(ctx, profile, p.template)
	if err != nil {
		return err
	}
	defer producer.Close()
	if isTerminal(input) {
		fmt.Fprintln(p.stderr, "reading from the terminal; end with Ctrl-D")
	}
	in, err := rows.Open(ctx, input, p.rows)
	if err != nil {
		return withTally(p.unreadable(err), client.Tally{})
	}
	began := time.Now()
	tally, err := producer.Send(ctx, in, func(tally client.Tally) {
		if isTerminal(p.stderr) && !isTerminal(input) {
			fmt.Fprint(p.stderr, p.eraser(), progressLine(tally.Stored, in.Total()))
		}
	})
	fmt.Fprint(p.stderr, p.eraser())
	if _, ofInput := errors.AsType[client.InputError](err); ofInput {
		err = p.unreadable(err)
	}
	switch {
	case err != nil:
		return withTally(err, tally)
	case p.json:
		return p.printJSON(struct {
			Topic string `json:"topic"`
			client.Tally
			Signed  bool    `json:"signed"`
			Seconds float64 `json:"seconds"`
		}{p.template.Topic, tally, profile.SourceKey != "", float64(time.Since(began).Milliseconds()) / 1000})
	}
	_, err = fmt.Fprintf(p.stdout, "stored %s in %q\n", plural.Of(tally.Stored, "record"), p.template.Topic)
	return err
}

// eraser takes the progress line off the terminal.
func (p *production) eraser() string {
	if isTerminal(p.stderr) {
		return "\r\x1b[K"
	}
	return ""
}

func progressLine(stored, total int64) string {
	if total <= 0 {
		return "stored " + plural.Of(stored, "record")
	}
	return fmt.Sprintf("stored %d of %s (%d%%)", stored, plural.Of(total, "record"), 100*stored/total)
}

// withTally adds to err's first line what had been stored when it happened.
func withTally(err error, tally client.Tally) error {
	outcome := "stored " + plural.Of(tally.Stored, "record")
	if tally.Unsure > 0 {
		outcome += fmt.Sprintf("; %d more got no answer, and may or may not be stored", tally.Unsure)
	}
	what, hint, hinted := strings.Cut(err.Error(), "\n")
	if hinted {
		hint = "\n" + hint
	}
	return fmt.Errorf("%s (%s)%s", what, outcome, hint)
}
