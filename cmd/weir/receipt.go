package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/smallfile"
	sourcekey "github.com/weirproxy/weir/keymgmt/run"
)

func init() { register(receiptCommand) }

const maxPublicKeyFile = 1 << 20

func receiptCommand(a *app) *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "receipt FILE --key PUBLIC_KEY",
		Short: "Check a receipt offline, with only its source's public key",
		Long: `Check that the holder of a key signed the record in a receipt, and print the record.
It needs no gateway, broker or profile. "weir verify --receipt" writes receipts.`,
		Example: "  weir receipt quote.json --key exchange.pub",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := smallfile.Read(keyFile, maxPublicKeyFile)
			if err != nil {
				return fmt.Errorf("cannot read the public key: %w", err)
			}
			key, err := sourcekey.ParsePublicKey(text)
			if err != nil {
				return err
			}
			if text, err = smallfile.Read(args[0], proof.MaxReceipt); err != nil {
				return fmt.Errorf("cannot read the receipt: %w", err)
			}
			proved, err := proof.Verify(text, key)
			if err != nil {
				return fmt.Errorf("%q proves nothing: %w", args[0], err)
			}
			if a.json {
				return a.printJSON(proved)
			}
			return proven(proved).writeTo(a.stdout)
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the source's public key or certificate, as a PEM `file` (required)")
	cmd.MarkFlagsOneRequired("key")
	return cmd
}

func proven(p *proof.Proved) *report {
	text := func(b []byte) string {
		if b == nil {
			return "(null)"
		}
		return client.Printable(b)
	}
	var r report
	r.say("The holder of the key signed this:")
	r.field("  source", p.Source)
	r.field("  signed", p.Signed.Format(time.RFC3339))
	r.field("  topic", p.Topic)
	r.field("  operation", p.Op)
	if p.Label != "" {
		r.field("  label", p.Label)
	}
	r.field("  key", text(p.Key))
	for _, h := range p.Headers {
		r.field("  header", text(h.Name)+"="+text(h.Value))
	}
	r.field("  value", text(p.Value))
	r.say("The receipt's writer says this, which the key does not prove:")
	r.field("  stored", fmt.Sprintf("partition %d, offset %d", p.Stored.Partition, p.Stored.Offset))
	r.field("  admitted", p.Stored.Admitted.Format(time.RFC3339))
	r.field("  writer", p.Stored.GatewayID())
	return &r
}
