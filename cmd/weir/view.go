package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(viewCommand) }

func viewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "view", Short: "Give part of a stream a topic name of its own"}
	cmd.AddCommand(viewCreate(a), viewList(a), viewShow(a), viewAlter(a), viewDrop(a))
	return cmd
}

func viewCreate(a *app) *cobra.Command {
	var req api.CreateView
	cmd := a.control("create NAME --on STREAM", "Create a view, or with * one for each stream that matches", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Name = args[0]
		view, err := c.CreateView(ctx, req)
		r.view(view)
		return view, keepLines(err)
	})
	cmd.Example = `  weir view create exchange.dear --on quotes --where "price > 100"
  weir view create exchange.acme --on quotes --match 'symbol=AC*' --select 'symbol, price'
  weir view create 'hot.*' --on 'sensors.*' --where "celsius > 90"`
	cmd.Flags().StringVar(&req.On, "on", "", "the `stream` that holds the records, or a pattern with one * (required)")
	cmd.MarkFlagsOneRequired("on")
	viewFlags(cmd, &req.Selection, &req.Owner, &req.AdvertisementSettings)
	return cmd
}

func viewAlter(a *app) *cobra.Command {
	var (
		req api.AlterView
		s   api.Selection
		cmd *cobra.Command
	)
	cmd = a.control("alter NAME", "Change a view; an empty value removes that part", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		s.Match = append([]string{}, slices.DeleteFunc(s.Match, func(pair string) bool { return pair == "" })...)
		req.Where, req.Match, req.Regex = ifGiven(cmd, "where", &s.Where), ifGiven(cmd, "match", &s.Match), ifGiven(cmd, "regex", &s.Regex)
		req.XPath, req.Namespaces = ifGiven(cmd, "xpath", &s.XPath), ifGiven(cmd, "namespace", &s.Namespaces)
		req.Select, req.MatchesOnly = ifGiven(cmd, "select", &s.Select), ifGiven(cmd, "matches-only", &s.MatchesOnly)
		view, err := c.AlterView(ctx, args[0], req)
		r.view(view)
		return view, keepLines(err)
	})
	cmd.Example = `  weir view alter exchange.dear --where "price > 200" --select ''`
	viewFlags(cmd, &s, &req.Owner, &req.AdvertisementSettings)
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func viewFlags(cmd *cobra.Command, s *api.Selection, owner *string, ad *api.AdvertisementSettings) {
	flags := cmd.Flags()
	flags.Func("where", "a SQL `condition`", setOnce(&s.Where))
	flags.StringArrayVar(&s.Match, "match", nil, "a `field=value` in which * and ? are wildcards; repeatable")
	flags.Func("regex", "a regular `expression` to find in the value", setOnce(&s.Regex))
	flags.Func("xpath", "an XPath 1.0 `expression` that must be true, or find something", setOnce(&s.XPath))
	flags.StringToStringVar(&s.Namespaces, "namespace", nil, "a `prefix=URI` for the XPath; repeatable")
	flags.Func("select", "the `fields` to keep, or SQL expressions with AS", setOnce(&s.Select))
	flags.BoolVar(&s.MatchesOnly, "matches-only", false, "send no tombstone for a row that leaves the view")
	flags.StringVar(owner, "owner", "", "the `user` who holds every right on the view")
	advertisementFlags(cmd, ad)
}

// setOnce keeps a second condition from taking the place of the first in silence.
func setOnce(field *string) func(string) error {
	return func(text string) error {
		if *field != "" {
			return errors.New("the flag is given twice; join the two in one")
		}
		*field = text
		return nil
	}
}

func viewList(a *app) *cobra.Command {
	cmd := a.control("list", "List the views that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		views, err := c.Views(ctx)
		r.row("NAME", "ON", "OWNER", "SELECTION")
		for _, v := range views {
			var parts []string
			for _, part := range selectionParts(v.Selection) {
				parts = append(parts, part[0]+" "+part[1])
			}
			if r.row(v.Name, v.On, v.Owner, cmp.Or(strings.Join(parts, "; "), "everything")); v.Problem != "" {
				r.warnings = append(r.warnings, fmt.Sprintf("%s cannot be read: %s", v.Name, v.Problem))
			}
		}
		return views, err
	})
	cmd.Example = "  weir view list"
	return cmd
}

func viewShow(a *app) *cobra.Command {
	cmd := a.control("show NAME", "Describe a view", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		view, err := c.View(ctx, args[0])
		r.view(view)
		return view, err
	})
	cmd.Example = "  weir view show exchange.dear"
	return cmd
}

func viewDrop(a *app) *cobra.Command {
	cmd := a.control("drop NAME", "Delete a view with its grants and offsets, and no record", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		result, err := c.DropView(ctx, args[0])
		r.say("dropped view %s", args[0])
		r.warnings = result.Warnings
		return result, err
	})
	cmd.Example = "  weir view drop exchange.dear"
	return cmd
}

// selectionParts returns a label and a text for each part that is set.
func selectionParts(s api.Selection) [][2]string {
	parts := [][2]string{{"where", s.Where}}
	for _, pair := range s.Match {
		parts = append(parts, [2]string{"match", pair})
	}
	parts = append(parts, [2]string{"regex", s.Regex}, [2]string{"xpath", s.XPath})
	for _, prefix := range slices.Sorted(maps.Keys(s.Namespaces)) {
		parts = append(parts, [2]string{"namespace", prefix + "=" + s.Namespaces[prefix]})
	}
	if parts = append(parts, [2]string{"select", s.Select}); s.MatchesOnly {
		parts = append(parts, [2]string{"matches only", "yes"})
	}
	return slices.DeleteFunc(parts, func(part [2]string) bool { return part[1] == "" })
}

func (r *report) view(v api.ViewDetail) {
	r.warnings = v.Warnings
	r.field("view", v.Name)
	r.field("on", v.On)
	r.field("owner", v.Owner)
	r.field("created", v.Created.Format(time.RFC3339))
	for _, part := range selectionParts(v.Selection) {
		r.field(part[0], part[1])
	}
	r.fieldIfSet("pattern", v.Pattern)
	r.field("members", v.Members...)
	r.fieldIfSet("problem", v.Problem)
	r.advertised(api.Advertised{Advertisement: v.Advertisement})
	var grants []string
	for _, g := range v.Grants {
		grants = append(grants, fmt.Sprintf("%s on %s to %s", g.Right, g.Object, g.Holder))
	}
	r.field("grants", grants...)
}
