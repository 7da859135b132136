package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/pipeline/proof"
)

func init() { register(verifyCommand) }

// A prover is a gateway, or the holder of its keys.
type prover interface {
	Check(ctx context.Context, stream string, at proof.Cursor) (proof.Page, error)
	Receipt(ctx context.Context, stream string, partition int32, offset int64) ([]byte, error)
	Close()
}

func verifyCommand(a *app) *cobra.Command {
	var (
		config, receipt string
		partition       int32
		offset          int64
	)
	cmd := &cobra.Command{
		Use:   "verify TOPIC",
		Short: "Check every seal and source signature of a stream, or write a receipt",
		Long: `Check every stored record's seal and source signature, and report gaps, repeats and
reordering in what sources signed. The exit status is 1 if anything is found.

With --receipt, write a receipt for one record instead. "weir receipt" checks it offline.`,
		Example: `  weir verify quotes
  weir verify quotes -c gateway/weir.yaml
  weir verify quotes --receipt quote.json --partition 0 --offset 12`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			if flags.Changed("offset") != (receipt != "") || flags.Changed("partition") && receipt == "" {
				return misusef("--receipt FILE and --offset go together, with --partition unless it is 0")
			}
			p, err := a.prover(cmd.Context(), config, args[0])
			if err != nil {
				return err
			}
			defer p.Close()
			if receipt == "" {
				return a.verify(cmd.Context(), p, args[0])
			}
			envelope, err := p.Receipt(cmd.Context(), args[0], partition, offset)
			if err != nil {
				return err
			}
			return a.writeReceipt(receipt, envelope)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&receipt, "receipt", "", "write one record's receipt to this new `file`, or - for stdout")
	flags.Int32Var(&partition, "partition", 0, "the record's `partition`")
	flags.Int64Var(&offset, "offset", 0, "the record's `offset`")
	flags.StringVarP(&config, "config", "c", "", "use the keys and brokers of this gateway config `file`, and no gateway")
	return cmd
}

func (a *app) prover(ctx context.Context, config, topic string) (prover, error) {
	if config != "" {
		return a.keyholder(ctx, config, "weir verify", topic)
	}
	return a.controlClient()
}

func (a *app) verify(ctx context.Context, p prover, stream string) error {
	found, err := proof.Check(ctx, stream, func(ctx context.Context, at proof.Cursor) (proof.Page, error) { return p.Check(ctx, stream, at) })
	if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(found)
	} else {
		err = verified(found).writeTo(a.stdout)
	}
	if err != nil || found.OK {
		return err
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(found.Found)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, found.Found[kind]))
	}
	return fmt.Errorf("%q does not verify (%s)", stream, strings.Join(counts, ", "))
}

func verified(found proof.Report) *report {
	var r report
	count := func(label string, n int64, what string) {
		if n > 0 {
			r.row(label, fmt.Sprintf("%d %s", n, what))
		}
	}
	r.field("stream", found.Stream)
	r.field("records", strconv.FormatInt(found.Records, 10))
	count("signed", found.Signed, "with a good seal and a good source signature")
	count("unsigned", found.Unsigned, "with a good seal")
	count("unproven", found.Unproven, "with a good seal, and a signature that cannot be checked here")
	count("bare", found.Bare, "stored without protection")
	count("destroyed", found.Destroyed, "under keys that were destroyed")
	count("bad", found.Bad, "that failed")
	r.field("sources", commas(found.Sources))
	if !found.GapsChecked && len(found.Sources) > 0 {
		r.field("gaps", "not checked: the stream may rightly lack records")
	}
	for _, f := range found.Findings.Findings {
		where := fmt.Sprintf("partition %d, offset %d", f.Partition, f.Offset)
		if f.Source != "" {
			where += ", from " + f.Source
		}
		r.row(string(f.Kind), where+": "+f.Message)
	}
	if found.OK {
		r.field("result", "ok")
	}
	return &r
}

func (a *app) writeReceipt(path string, envelope []byte) error {
	if path == "-" {
		_, err := a.stdout.Write(envelope)
		return err
	}
	if err := writeNewFile(path, envelope, 0o600); err != nil { // it holds the record in the clear
		return err
	}
	fmt.Fprintf(a.stderr, "wrote %s; check it with \"weir receipt %[1]s --key SOURCE.pub\"\n", printable(path))
	return nil
}
