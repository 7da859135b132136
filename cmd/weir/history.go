package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func init() { register(historyCommand) }

func historyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Keep streams' events for longer than Kafka does, and query them",
		Example: `  weir history add readings --time ts --retain 400d
  weir history query "SELECT sensor, MAX(value) AS high FROM readings WHERE ts >= '2026-03-01' GROUP BY sensor"
  weir history export readings march.parquet --since 2026-03-01 --until 2026-04-01`,
	}
	cmd.AddCommand(historyAdd(a), historyList(a), historyShow(a), historyAlter(a), historyQuery(a), historyExport(a),
		historySync(a), historyVerify(a), historyPurge(a), historyDrop(a))
	return cmd
}

func historyFlags(cmd *cobra.Command, s *api.HistorySettings) {
	cmd.Flags().StringVar(&s.Retain, "retain", "", "delete events after this `span`, such as 90d, or forever (the default)")
	cmd.Flags().StringVar(&s.Span, "span", "", "the `time` that a block covers, and that an event may wait for one (default 1h)")
	cmd.Flags().Func("group", "store some fields apart, as `NAME=FIELD,…`, or none; repeatable", func(text string) error {
		if s.Groups == nil {
			s.Groups = map[string][]string{}
		}
		name, fields, named := strings.Cut(strings.ReplaceAll(text, ", ", ","), "=")
		if named {
			s.Groups[name] = append(s.Groups[name], strings.Split(fields, ",")...)
		} else if text != "none" {
			return errors.New("write NAME=FIELD,FIELD")
		}
		return nil
	})
}

func historyAdd(a *app) *cobra.Command {
	var req api.AddHistory
	cmd := a.control("add STREAM", "Keep a stream's events, beginning with those that Kafka still has", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Stream = args[0]
		h, err := c.AddHistory(ctx, req)
		r.history(h)
		return h, err
	})
	cmd.Example = "  weir history add quotes --retain 90d --group people=trader"
	cmd.Flags().StringVar(&req.Time, "time", "", "the `field` that says when an event was (default: the one with a WATERMARK, or else @timestamp)")
	historyFlags(cmd, &req.HistorySettings)
	return cmd
}

func historyAlter(a *app) *cobra.Command {
	var req api.HistorySettings
	cmd := a.control("alter STREAM", "Change a history's retention, or the span and groups of its next blocks", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		if req.Retain == "" && req.Span == "" && req.Groups == nil {
			return nil, misusef("there is nothing to change; give --retain, --span or --group")
		}
		h, err := c.AlterHistory(ctx, args[0], req)
		r.history(h)
		return h, err
	})
	historyFlags(cmd, &req)
	return cmd
}

func historyList(a *app) *cobra.Command {
	return a.control("list", "List the streams that have a history", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		all, err := c.Histories(ctx)
		r.row("STREAM", "TIME", "RETAIN", "SPAN", "GROUPS")
		for _, h := range all {
			r.row(h.Stream, h.Time, cmp.Or(h.Retain, "forever"), h.Span, commas(slices.Sorted(maps.Keys(h.Groups))))
		}
		return all, err
	})
}

func historyShow(a *app) *cobra.Command {
	return a.control("show STREAM", "Describe a history, and what this replica has stored of it", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		h, err := c.History(ctx, args[0])
		r.history(h)
		return h, err
	})
}

func historySync(a *app) *cobra.Command {
	return a.control("sync STREAM", "Have this replica store now what would wait for its block", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		h, err := c.SyncHistory(ctx, args[0])
		r.history(h)
		return h, err
	})
}

func historyVerify(a *app) *cobra.Command {
	var req api.VerifyHistory
	cmd := a.control("verify STREAM", "Check this replica's blocks, and rebuild damaged ones from Kafka", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		v, err := c.VerifyHistory(ctx, args[0], req)
		if err == nil && len(v.Lost) > 0 && !req.Forget {
			return nil, fmt.Errorf("rebuilt %d of %s, and Kafka no longer has the events of %d more: %s\n"+
				"hint: restore their blocks from a backup, or give them up with --forget", v.Rebuilt, plural.Of(v.Segments, "segment"), len(v.Lost), commas(offsetsText(v.Lost)))
		}
		r.say("checked %s, and rebuilt %d", plural.Of(v.Segments, "segment"), v.Rebuilt)
		r.field("given up", offsetsText(v.Lost)...)
		return v, err
	})
	cmd.Flags().BoolVar(&req.Forget, "forget", false, "give up what cannot be rebuilt, so that queries go past it with a warning")
	return cmd
}

func historyPurge(a *app) *cobra.Command {
	var req api.PurgeHistory
	var yes bool
	cmd := a.control("purge STREAM --before TIME", "Delete a history's old events, on every replica", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		what := fmt.Sprintf("the history of %s before %s", args[0], req.Before.Format(time.RFC3339))
		if !yes && !a.agrees(ctx, "Delete "+what+" for good?") {
			return nil, fmt.Errorf("did not delete %s\nhint: pass --yes", what)
		}
		h, err := c.PurgeHistory(ctx, args[0], req)
		r.history(h)
		return h, err
	})
	pastFlag(cmd, &req.Before, "before", "delete the events before this `time`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	_ = cmd.MarkFlagRequired("before") // it exists
	return cmd
}

func historyDrop(a *app) *cobra.Command {
	var yes bool
	cmd := a.control("drop STREAM", "Delete all of a history, on every replica", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		if !yes && !a.agrees(ctx, "Delete the history of "+printable(args[0])+" for good?") {
			return nil, errors.New("did not delete the history\nhint: keep a copy with \"weir history export\", and pass --yes")
		}
		outcome, err := c.DropHistory(ctx, args[0])
		r.say("dropped the history of %s", args[0])
		r.warnings = outcome.Warnings
		return outcome, err
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func offsetsText(all []api.Offsets) (texts []string) {
	const most = 20
	for _, o := range all[:min(len(all), most)] {
		texts = append(texts, fmt.Sprintf("partition %d, offsets %d to %d", o.Partition, o.From, o.To-1))
	}
	if len(all) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(all)-most))
	}
	return texts
}

func (r *report) history(h api.HistoryDetail) {
	r.warnings = h.Warnings
	r.field("history of", h.Stream)
	r.field("time", h.Time)
	r.field("retain", cmp.Or(h.Retain, "forever"))
	r.field("span", h.Span)
	var groups, clusters, next []string
	for _, name := range slices.Sorted(maps.Keys(h.Groups)) {
		groups = append(groups, name+": "+commas(h.Groups[name]))
	}
	if r.field("groups", groups...); !h.PurgedBefore.IsZero() {
		r.field("purged before", h.PurgedBefore.Format(time.RFC3339))
	}
	for _, c := range h.Clusters {
		clusters = append(clusters, fmt.Sprintf("%s, %s: %d events in %d blocks of %d bytes, from %s to %s", c.Label, cmp.Or(c.Group, "ungrouped"),
			c.Events, c.Blocks, c.Bytes, c.First.Format(time.RFC3339), c.Last.Format(time.RFC3339)))
	}
	for _, offset := range h.Next {
		next = append(next, strconv.FormatInt(offset, 10))
	}
	r.field("clusters", clusters...)
	r.fieldIfSet("stored up to", strings.Join(next, ", "))
	r.field("lost", offsetsText(h.Lost)...)
	r.lines("stopped", h.Stopped)
}
