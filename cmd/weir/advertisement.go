package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { registerUnder("stream", streamFind) }

func advertisementFlags(cmd *cobra.Command, s *api.AdvertisementSettings) {
	flags := cmd.Flags()
	flags.Func("description", "`text` that tells others what the stream holds", setText(&s.Description))
	flags.StringSliceVar(&s.Tags, "tag", nil, "a word or `key=value` to be found by; repeatable")
	flags.StringVar(&s.Lifetime, "lifetime", "", "the `span` for which \"weir stream find\" lists it, such as 30d, or forever")
	if cmd.Name() == "alter" {
		flags.StringSliceVar(&s.Untag, "untag", nil, "the `key` of a tag to remove; repeatable")
	}
}

func streamFind(a *app) *cobra.Command {
	var req api.FindStreams
	cmd := a.control("find [WORD...]", "Search the streams that you may discover", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Words = args
		streams, err := c.FindStreams(ctx, req)
		r.row("NAME", "OWNER", "SCHEMA", "ADVERTISEMENT", "TAGS", "DESCRIPTION")
		for _, s := range streams {
			ad := s.Advertisement
			if ad == nil {
				ad = &api.Advertisement{Status: "none"}
			}
			schema, _, _ := strings.Cut(ad.Schema, " sha256:")
			r.row(s.Name, s.Owner, schema, ad.Status, commas(ad.Tags), ad.Description)
		}
		return streams, err
	})
	cmd.Args = cobra.ArbitraryArgs
	cmd.Long = `Search the streams that you may discover. Each word must be in the name, the description
or a tag, in any case. A word with a * is a pattern for the name.`
	cmd.Example = "  weir stream find prices --tag 'region=eu*'"
	cmd.Flags().StringSliceVar(&req.Tags, "tag", nil, "a key or `key=value` that it must have, with * as a wildcard; repeatable")
	cmd.Flags().StringVar(&req.Owner, "owner", "", "the `user` who must own it")
	cmd.Flags().StringVar(&req.Format, "format", "", "the `format` that its values must have")
	cmd.Flags().BoolVar(&req.Expired, "expired", false, "include streams whose advertisements have expired")
	return cmd
}

func (r *report) advertised(s api.Advertised) {
	r.fieldIfSet("view of", s.ViewOf)
	ad := s.Advertisement
	if ad == nil {
		return
	}
	r.fieldIfSet("description", ad.Description)
	r.fieldIfSet("tags", strings.Join(ad.Tags, ", "))
	if ad.Expires.IsZero() {
		r.field("advertised", ad.Status)
	} else {
		r.field("advertised", ad.Status+", until "+ad.Expires.Format(time.RFC3339))
	}
}

func (r *report) fieldIfSet(label, value string) {
	if value != "" {
		r.field(label, value)
	}
}
