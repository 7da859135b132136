package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/keymgmt"
)

const maxAuditKeyFile = 1 << 20

func auditVerify(a *app) *cobra.Command {
	var keyPath string
	cmd := &cobra.Command{
		Use: "verify [FILE]", Short: "Check that no entry was edited, removed or reordered", Args: cobra.MaximumNArgs(1),
		Long: `Check the audit log's topic, or an export of it ("-" is stdin). With --key, a file is checked
offline. The exit status is 1 if anything is wrong.`,
		Example: "  weir audit verify\n  weir audit verify audit.jsonl --key gateway.pem",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var found audit.Report
			switch {
			case len(args) == 1:
				found, err = a.verifyAuditFile(cmd.Context(), args[0], keyPath)
			case keyPath != "":
				err = misusef("--key is for checking a file\nhint: name the export, as in \"weir audit verify audit.jsonl --key gateway.pem\"")
			default:
				found, err = a.verifyAuditTopic(cmd.Context())
			}
			if err != nil {
				return err
			}
			return a.printAuditReport(found)
		},
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "the `file` that \"weir audit key\" wrote (default: ask the gateway)")
	return cmd
}

func (a *app) verifyAuditTopic(ctx context.Context) (audit.Report, error) {
	c, err := a.controlClient()
	if err != nil {
		return audit.Report{}, err
	}
	defer c.Close()
	found, err := c.VerifyAudit(ctx)
	return found, printableRefusal(err)
}

func (a *app) verifyAuditFile(ctx context.Context, path, keyPath string) (audit.Report, error) {
	pem, err := a.auditKeyText(ctx, keyPath)
	if err != nil {
		return audit.Report{}, err
	}
	keys, err := keymgmt.NewVerifier(pem)
	if err != nil {
		return audit.Report{}, fmt.Errorf("cannot use the key in %s: %w", keyPath, err)
	}
	in := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return audit.Report{}, fmt.Errorf("cannot read the export: %w", err)
		}
		defer file.Close()
		in = file
	}
	found, err := audit.VerifyFile(in, keys)
	if err != nil {
		return found, fmt.Errorf("cannot verify %s: %w", path, err)
	}
	return found, nil
}

func (a *app) auditKeyText(ctx context.Context, path string) ([]byte, error) {
	if path != "" {
		text, err := smallfile.ReadPrefix(path, maxAuditKeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the key: %w", err)
		}
		return io.ReadAll(audit.AsUTF8(bytes.NewReader(text)))
	}
	if a.profilePath == "" && os.Getenv("WEIR_PROFILE") == "" {
		return nil, misusef("checking a file needs the gateway's public key\nhint: pass --key FILE, which \"weir audit key\" writes, or --profile to ask the gateway")
	}
	c, err := a.controlClient()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	key, err := c.AuditKey(ctx)
	return []byte(key.PEM), printableRefusal(err)
}

func (a *app) printAuditReport(found audit.Report) (err error) {
	problems := len(found.Problems) + found.Unlisted
	if a.json {
		err = a.printJSON(found)
	} else {
		var chains, verdict report
		chains.row("CHAIN", "FIRST", "LAST", "ENTRIES", "UNSIGNED", "STOPPED", "WRITER")
		for _, c := range found.Chains {
			chains.row(c.Chain.String(), c.First.Format(time.RFC3339), c.Last.Format(time.RFC3339),
				strconv.FormatUint(c.Entries, 10), strconv.FormatUint(c.Unsigned, 10), yesNo(c.Stopped), c.Replica)
		}
		for _, p := range found.Problems {
			verdict.row(string(p.Damage), p.Where, p.What)
		}
		if problems == 0 {
			verdict.say("ok: none of %d entries was edited, removed or reordered", found.Entries)
		}
		if err = chains.writeTo(a.stdout); err == nil {
			err = verdict.writeTo(a.stdout)
		}
	}
	if problems > 0 { // even if stdout has been closed
		return fmt.Errorf("the audit log is not as it was written (problems: %d)", problems)
	}
	return err
}
