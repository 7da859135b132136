package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() { register(tokenCommand) }

func tokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Lend some of your rights for a time",
		Example: "  weir token issue --subject partner --stream notes --action read --ttl 7d",
	}
	cmd.AddCommand(tokenIssue(a), tokenList(a), tokenRevoke(a))
	return cmd
}

func tokenIssue(a *app) *cobra.Command {
	var req api.IssueToken
	lifetime := 24 * time.Hour
	var profilePath string
	cmd := a.control("issue --stream NAME", "Make a token, and print it", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		if _, err := os.Lstat(profilePath); err == nil {
			return nil, fmt.Errorf("cannot save the profile %s: %w\nhint: choose another name, or remove that file first", profilePath, os.ErrExist)
		}
		req.Seconds = int64(lifetime / time.Second)
		issued, err := c.IssueToken(ctx, req)
		if err != nil {
			return nil, err
		}
		if profilePath == "" {
			r.row(issued.Secret)
		} else if err := a.saveTokenProfile(profilePath, issued.Secret); err != nil {
			_, kept := c.RevokeToken(ctx, issued.ID) // nobody has it
			return nil, errors.Join(err, kept)
		} else {
			issued.Secret = ""
			r.say("wrote %s", profilePath)
		}
		if !a.json {
			fmt.Fprintf(a.stderr, "token %s lets %s %s until %s\n",
				issued.ID, printable(issued.Subject), printable(strings.Join(issued.Scope, ", ")), issued.Expires.Format(time.RFC3339))
		}
		return issued, nil
	})
	cmd.Long = `Make a token that logs in by OAUTHBEARER, with part of your own rights. It is printed once, and
alone on stdout. It can never do more than you still may, and sees the rows and fields that you see.`
	cmd.Example = `  weir token issue --subject partner --stream notes --action read --ttl 7d > partner.token
  weir token issue --stream 'exchange.*' --action read,write --group exchange-batch --write-profile batch.yaml`
	flags := cmd.Flags()
	flags.StringVar(&req.Subject, "subject", "", "the `name` of whom it is for, who need not be a user (default: you)")
	flags.StringSliceVar(&req.Streams, "stream", nil, "a stream's `name`, or a pattern; repeatable")
	flags.StringSliceVar(&req.Actions, "action", []string{"read"}, "the `rights` on each stream: read, write, insert, update, delete or discover")
	flags.StringArrayVar(&req.Groups, "group", nil, "a consumer group's `name` that it may use, or a pattern; repeatable")
	flags.StringArrayVar(&req.Transactions, "transaction", nil, "a transactional `id` that it may use, or a pattern; repeatable")
	spanFlag(cmd, &lifetime, "ttl", "how long it lasts: a `span` such as 15m, 12h or 30d (default 24h)")
	flags.StringVar(&req.Note, "note", "", "what it is for, as `text` for the list")
	flags.StringVar(&profilePath, "write-profile", "", "write a profile with the token to this new `file`, and do not print it")
	_ = cmd.MarkFlagRequired("stream") // it exists
	return cmd
}

// saveTokenProfile writes a profile for the same gateway as the caller's.
func (a *app) saveTokenProfile(path, token string) error {
	own, err := a.profile()
	if err != nil {
		return err
	}
	profile := client.Profile{Bootstrap: own.Bootstrap, Control: own.Control, CA: own.CA, Token: record.Secret(token)}
	return profile.Save(path)
}

func tokenList(a *app) *cobra.Command {
	cmd := a.control("list", "List the good tokens that you may revoke", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		tokens, err := c.Tokens(ctx)
		r.row("ID", "SUBJECT", "ISSUER", "EXPIRES", "SCOPE", "NOTE")
		for _, t := range tokens {
			r.row(t.ID, t.Subject, t.Issuer, t.Expires.Format(time.RFC3339), commas(t.Scope), t.Note)
		}
		return tokens, err
	})
	cmd.Example = "  weir token list"
	return cmd
}

func tokenRevoke(a *app) *cobra.Command {
	cmd := a.control("revoke ID", "End a token, on open connections too", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("revoked token %s", args[0])
		return c.RevokeToken(ctx, args[0])
	})
	cmd.Example = "  weir token revoke 5f0c6a1e9b7d4c38a2e1f4d6b8c09a73"
	return cmd
}
