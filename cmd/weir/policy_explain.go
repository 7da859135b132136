package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/control/review"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies"
)

func init() {
	registerUnder("policy", policyExplainCommand)
	registerUnder("policy", policyWhoCanCommand)
}

// An inquiry is a command that asks the gateway, or with --bundle works it out here.
type inquiry[Answer any] struct {
	question api.Question
	online   func(*api.Client, context.Context, api.Question) (Answer, error)
	offline  func(context.Context, *policies.Engine, *catalog.State, api.Question) (Answer, error)
	print    func(*report, Answer)
}

func (q *inquiry[Answer]) command(a *app, use, short string) *cobra.Command {
	var bundle string
	var facts catalogFlags
	cmd := a.control(use, short, func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		answer, err := q.online(c, ctx, q.question)
		q.print(r, answer)
		return answer, err
	})
	askGateway := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q.question.Right, q.question.Object = args[0], args[1]
		if _, _, err := review.Asked(q.question); err != nil {
			return misuse{err}
		}
		if !cmd.Flags().Changed("bundle") {
			if facts != (catalogFlags{}) {
				return misusef("--state and --live are for trying a bundle of your own\nhint: name it with --bundle PATH")
			}
			return askGateway(cmd, args)
		}
		state, err := facts.read(cmd.Context(), a)
		if err != nil {
			return err
		}
		engine, err := loadBundleAt(cmd.Context(), bundle, clockAt(q.question.At), state)
		if err != nil {
			return err
		}
		answer, err := q.offline(cmd.Context(), engine, state, q.question)
		if err != nil {
			return err
		}
		var r report
		q.print(&r, answer)
		return a.printResult(answer, &r)
	}
	cmd.Flags().StringVar(&bundle, "bundle", "", "answer here, by the folder or tarball at this `path`")
	facts.addTo(cmd)
	atFlag(cmd, &q.question.At, "answer for this `moment`, or so long ago, such as 2h")
	return cmd
}

func clockAt(at time.Time) policies.Config {
	if at.IsZero() {
		at = time.Now()
	}
	return policies.Config{Now: func() time.Time { return at }}
}

func policyExplainCommand(a *app) *cobra.Command {
	q := &inquiry[api.Explanation]{online: (*api.Client).Explain, print: (*report).explanation}
	q.offline = func(_ context.Context, e *policies.Engine, state *catalog.State, question api.Question) (api.Explanation, error) {
		if question.User == "" {
			return api.Explanation{}, misusef("with --bundle, say whom to ask about\nhint: add --user NAME")
		}
		return review.Explain(e, state, question)
	}
	cmd := q.command(a, "explain RIGHT OBJECT", "Say why a user may or may not do something")
	cmd.Example = `  weir policy explain --user basic read stream:notes
  weir policy explain --user basic read stream:notes --at '2030-01-31 17:00 UTC'
  weir policy explain --user basic read stream:notes --bundle policy --state state`
	flags := cmd.Flags()
	flags.StringVar(&q.question.User, "user", "", "the `user` to ask about (default you)")
	flags.StringSliceVar(&q.question.Roles, "role", nil, "activate this `role`, in place of the default ones; repeatable")
	flags.StringSliceVar(&q.question.ClaimedRoles, "claimed-role", nil, "as if an identity provider vouched for this `role`; repeatable")
	flags.StringToStringVar(&q.question.Attributes, "attribute", nil, "as if it vouched for this `name=value`; repeatable")
	flags.StringVar(&q.question.Login, "login", "", "the `way` in which the user logs in (default password)")
	return cmd
}

func policyWhoCanCommand(a *app) *cobra.Command {
	q := &inquiry[api.Holders]{online: (*api.Client).WhoCan, offline: review.WhoCan, print: (*report).holders}
	cmd := q.command(a, "who-can RIGHT OBJECT", "List the users and roles that may do something")
	cmd.Example = `  weir policy who-can read stream:quotes
  weir policy who-can read stream:quotes --at '3 days ago'
  weir policy who-can read stream:quotes --bundle policy --state state`
	return cmd
}

func (r *report) explanation(why api.Explanation) {
	r.warnings = why.Warnings
	verdict := map[bool]string{true: "allowed: %s may %s %s", false: "denied: %s may not %s %s"}
	r.say(verdict[why.Allowed], why.User, why.Right, why.Object)
	if why.Reason != "" {
		r.field("reason", why.Reason)
	}
	r.field("active roles", commas(why.ActiveRoles))
	if len(why.InactiveRoles) > 0 {
		r.field("inactive roles", commas(why.InactiveRoles))
	}
	for _, g := range why.Grants {
		if g.Obstacle == "" {
			r.field("grant", g.String())
		} else {
			r.field("idle grant", g.String()+": "+g.Obstacle)
		}
		for _, link := range g.Chain {
			r.field("", "  from "+link.String())
		}
	}
	for _, rule := range why.Rules {
		r.field("rule", fmt.Sprintf("%s:%d %s: %s", rule.File, rule.Line, rule.Effect, rule.Says))
	}
	if s := why.Sight; s != nil {
		r.field("clearance", why.Clearance)
		r.field("rows", s.Rows.String())
		r.field("masks", s.Masks...)
		r.field("labels", s.Labels...)
		if s.HiddenKeys {
			r.field("hidden keys", "revealed, as tombstones")
		}
	}
	r.field("as of", basis(why.Basis))
}

func basis(b access.Basis) string {
	return fmt.Sprintf("%s, bundle %s, catalog revision %d", b.At.Format(time.RFC3339), cmp.Or(b.Bundle, "-"), b.Revision)
}

func (r *report) holders(found api.Holders) {
	r.warnings = found.Warnings
	r.row("WHO", "BY", "LIMITS")
	for _, h := range found.Holders.Holders {
		var limits []string
		if len(h.Activating) > 0 {
			limits = append(limits, "with the roles "+commas(h.Activating))
		}
		if s := h.Sight; s != nil {
			limits = append(limits, "clearance "+h.Clearance)
			if !s.Rows.PassesAll() {
				limits = append(limits, "rows "+s.Rows.String())
			}
			if len(s.Masks) > 0 {
				limits = append(limits, "masks "+commas(s.Masks))
			}
		}
		r.row(h.Who, strings.Join(h.By, "; "), cmp.Or(strings.Join(limits, "; "), "-"))
	}
	r.say("as of %s", basis(found.Basis))
}
