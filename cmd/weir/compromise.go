package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	registerUnder("user", userCompromise)
	registerUnder("user", userReinstate)
}

func userCompromise(a *app) *cobra.Command {
	req := api.Compromise{Since: time.Now().UTC().AddDate(0, 0, -7)}
	cmd := a.control("compromise NAME", "Shut out a user whose credentials were stolen", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		done, err := c.Compromise(ctx, args[0], req)
		r.contained(done)
		return done, err
	})
	cmd.Long = `Suspend a user, remove its password, revoke its source keys and the tokens that it issued or was
given, end its sessions on every replica, rotate the keys of the streams that it could reach, and
report what it did. Its roles, grants and streams stay. It is safe to run again.`
	cmd.Example = "  weir user compromise alice --since 2026-03-01T09:00:00Z"
	pastFlag(cmd, &req.Since, "since", "report from this `time` (default 7d)")
	return cmd
}

func (r *report) contained(done api.Contained) {
	orNone := func(label string, values []string) {
		if len(values) == 0 {
			values = []string{"-"}
		}
		r.field(label, values...)
	}
	var tokens, acts []string
	for _, t := range done.TokensRevoked {
		tokens = append(tokens, fmt.Sprintf("%s (from %s to %s)", t.ID, t.Issuer, t.Subject))
	}
	did := done.Activity
	for _, e := range did.Acts {
		acts = append(acts, fmt.Sprintf("%s %s %s: %s", e.Time.Format(time.RFC3339), e.Kind, e.Object, e.Reason))
	}
	r.warnings = done.Warnings
	if did.Unlisted > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("%d more events may be the user's; see \"weir audit search\"", did.Unlisted))
	}
	r.field("suspended", done.User)
	r.field("password removed", yesNo(done.PasswordRemoved))
	orNone("source keys revoked", done.KeysRevoked)
	orNone("tokens revoked", tokens)
	orNone("streams with new keys", done.Rotated)
	r.field("since", done.Since.Format(time.RFC3339))
	r.field("logins", fmt.Sprint(did.Logins))
	orNone("addresses", did.Addresses)
	r.field("denials", fmt.Sprint(did.Denials))
	orNone("read", describeAccesses(did.Read))
	orNone("wrote", describeAccesses(did.Written))
	orNone("did", acts)
}

func describeAccesses(accesses []audit.Access) (lines []string) {
	for _, access := range accesses {
		var ranges []string
		for _, r := range access.Ranges {
			ranges = append(ranges, offsetRange(r[0], r[1]))
		}
		where := "offsets unknown"
		if len(ranges) > 0 {
			where = fmt.Sprintf("partition %d, offsets %s", access.Partition, strings.Join(ranges, ", "))
		}
		lines = append(lines, fmt.Sprintf("%s %s; records: %d", access.Object, where, access.Records))
	}
	return lines
}

func userReinstate(a *app) *cobra.Command {
	cmd := a.control("reinstate NAME", "Let a compromised user log in again", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := c.Reinstate(ctx, args[0])
		r.user(user)
		if !user.HasPassword {
			r.warnings = append(r.warnings, `nothing from before the compromise logs in: set a password with "weir user password", or issue a new certificate`)
		}
		return user, err
	})
	cmd.Example = "  weir user reinstate alice && weir user password alice"
	return cmd
}
