package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(modelCommand) }

func modelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "model",
		Short: "Learn what is normal for each object of a stream, and alert on what is not",
		Example: `  weir model create ann.heat --on readings --value celsius --by sensor
  weir simulate --model ann.heat --history
  weir model deploy ann.heat && weir consume ann.heat`,
	}
	cmd.AddCommand(modelCreate(a), modelList(a), modelShow(a), modelAlter(a), modelDeploy(a), modelRelearn(a), modelDrop(a))
	return cmd
}

func modelFlags(cmd *cobra.Command, s *api.ModelSettings) {
	flags := cmd.Flags()
	flags.SortFlags = false
	text := func(to **string, name, usage string) {
		flags.Func(name, usage, func(value string) error {
			*to = &value
			return nil
		})
	}
	text(&s.Stream, "on", "the `stream` to learn from")
	text(&s.Value, "value", "the `field` whose numbers are learned")
	text(&s.By, "by", "the `field` that names the object, each of which is learned apart")
	text(&s.Context, "context", "another `field`, for each of whose values an object is learned apart")
	text(&s.Time, "time", "the `field` that says when an event was (default: the history's, the one with a WATERMARK, or @timestamp)")
	text(&s.Where, "where", "learn only from the events that meet this `condition`")
	text(&s.Kind, "kind", "the `kind` of model: default, seasonal, change or shape")
	text(&s.Season, "season", "the `period` in which the series repeats: day (the default), or week")
	text(&s.OnDrift, "on-drift", "the `response` when it no longer fits an object: warn (the default), or relearn")
	flags.Func("threshold", "alert above this `score` (default 0.5)", func(value string) error {
		score, err := strconv.ParseFloat(value, 64)
		if s.Threshold = &score; err != nil || !(score > 0 && score < 1) {
			return errors.New("a score is between 0 and 1")
		}
		return nil
	})
	flags.StringVar(&s.Label, "label", "", "raise its `label`, and that of its alerts, above the stream's")
}

func modelCreate(a *app) *cobra.Command {
	var req api.CreateModel
	cmd := a.control("create NAME --on STREAM --value FIELD", "Say what a model is to learn", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Name = args[0]
		m, err := c.CreateModel(ctx, req)
		r.model(m)
		return m, keepLines(err)
	})
	modelFlags(cmd, &req.ModelSettings)
	_, _ = cmd.MarkFlagRequired("on"), cmd.MarkFlagRequired("value") // they exist
	return cmd
}

func modelAlter(a *app) *cobra.Command {
	var req api.ModelSettings
	cmd := a.control("alter NAME", "Add a version, which runs once it is deployed", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		m, err := c.AlterModel(ctx, args[0], req)
		r.model(m)
		return m, keepLines(err)
	})
	cmd.Example = "  weir model alter ann.heat --season week\n  weir simulate --model ann.heat --against ann.heat@1 --history"
	modelFlags(cmd, &req)
	return cmd
}

func modelList(a *app) *cobra.Command {
	return a.control("list", "List the models that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		all, err := c.Models(ctx)
		r.row("NAME", "OWNER", "LABEL", "LATEST")
		for _, m := range all {
			r.row(m.Name, m.Owner, m.Label, strconv.Itoa(m.Latest))
		}
		return all, err
	})
}

func modelShow(a *app) *cobra.Command {
	return a.control("show NAME", "Describe a model, with its versions and the queries that run it", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		m, err := c.Model(ctx, args[0])
		r.model(m)
		return m, err
	})
}

func modelDeploy(a *app) *cobra.Command {
	var req api.DeployModel
	cmd := a.control("deploy NAME", "Have a query learn from the stream's history, and then alert", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		q, err := c.DeployModel(ctx, args[0], req)
		r.query(q)
		return q, keepLines(err)
	})
	cmd.Example = "  weir model deploy ann.heat\n  weir model deploy ann.heat --version 1     # back to the first\n  weir query drop ann.heat                   # no more alerts"
	cmd.Flags().IntVar(&req.Version, "version", 0, "the version's `number` (default: the latest)")
	cmd.Flags().StringVar(&req.Query, "as", "", "the `name` of the query, and of its stream of alerts (default: the model's)")
	return cmd
}

func modelRelearn(a *app) *cobra.Command {
	var req api.Relearn
	cmd := a.control("relearn QUERY", "Have a deployed model learn again, with no alert repeated or missed", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		q, err := c.Relearn(ctx, args[0], req)
		r.query(q)
		return q, keepLines(err)
	})
	cmd.Example = "  weir model relearn ann.heat --object boiler --since 2026-03-01    # when it was replaced"
	pastFlag(cmd, &req.Since, "since", "forget what came before this `time`")
	cmd.Flags().StringVar(&req.Object, "object", "", "apply --since to the object of this `name` alone")
	return cmd
}

func modelDrop(a *app) *cobra.Command {
	return a.control("drop NAME", "Delete a model that is not deployed", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		outcome, err := c.DropModel(ctx, args[0])
		r.say("dropped model %s", args[0])
		r.warnings = outcome.Warnings
		return outcome, err
	})
}

func (r *report) model(m api.ModelDetail) {
	r.warnings = m.Warnings
	r.field("model", m.Name)
	r.field("owner", m.Owner)
	r.field("label", m.Label)
	for _, v := range m.Versions {
		what := fmt.Sprintf("%s of %s at %s", v.Value, v.Stream, v.Time)
		for _, part := range [][2]string{{", by ", v.By}, {" and ", v.Context}, {", where ", v.Where}} {
			if part[1] != "" {
				what += part[0] + part[1]
			}
		}
		r.field("version "+strconv.Itoa(v.Number), what,
			fmt.Sprintf("%s by %s, alerts above %v, on drift %s; %s, %s", v.Kind, v.Season, v.Threshold, v.OnDrift, v.Author, v.Created.Format(time.RFC3339)))
	}
	var deployed []string
	for _, d := range m.Deployments {
		deployed = append(deployed, fmt.Sprintf("version %d, as %s", d.Version, d.Query))
	}
	r.field("deployed", deployed...)
}
