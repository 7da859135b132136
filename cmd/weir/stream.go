package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(streamCommand) }

func streamCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "stream", Short: "Create, adopt, protect and drop streams"}
	cmd.AddCommand(streamCreate(a), streamList(a), streamShow(a), streamAlter(a), streamDrop(a), streamAttach(a), streamDetach(a))
	return cmd
}

func streamCreate(a *app) *cobra.Command {
	var req api.CreateStream
	cmd := a.control("create NAME", "Create a topic and its stream", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Name = args[0]
		stream, err := c.CreateStream(ctx, req)
		r.stream(stream)
		return stream, keepLines(err)
	})
	settingsFlags(cmd, &req.Settings)
	cmd.Flags().BoolVar(&req.EndToEnd, "end-to-end", false, "sources seal the records for their readers, and the gateway cannot read them")
	cmd.Flags().Int16Var(&req.Replication, "replication", 0, "how many `replicas` each partition has (default: the broker's)")
	return cmd
}

func streamAlter(a *app) *cobra.Command {
	var req api.AlterStream
	cmd := a.control("alter NAME", "Change a stream, or finish an interrupted switch", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		stream, err := c.AlterStream(ctx, args[0], req)
		refusal, _ := errors.AsType[*api.Error](err)
		if refusal != nil && refusal.Status == http.StatusPreconditionRequired {
			a.warn(refusal.Warnings)
			if req.Confirmed = a.agrees(ctx, "Go on?"); req.Confirmed {
				stream, err = c.AlterStream(ctx, args[0], req)
			}
		}
		r.stream(stream)
		if refusal != nil {
			r.warnings = slices.DeleteFunc(slices.Clone(r.warnings), func(w string) bool { return slices.Contains(refusal.Warnings, w) })
		}
		return stream, keepLines(err)
	})
	settingsFlags(cmd, &req.Settings)
	cmd.Flags().BoolFunc("observe", "let through, and note, the reads and writes that policy would deny", setOptional(&req.Observe, true))
	cmd.Flags().BoolFunc("enforce", "stop observing", setOptional(&req.Observe, false))
	cmd.MarkFlagsMutuallyExclusive("observe", "enforce")
	cmd.Flags().BoolVarP(&req.Confirmed, "yes", "y", false, "go on despite warnings")
	return cmd
}

func settingsFlags(cmd *cobra.Command, s *api.Settings) {
	payloadFlags(cmd, &s.PayloadSettings)
	advertisementFlags(cmd, &s.AdvertisementSettings)
	flags := cmd.Flags()
	flags.Int32Var(&s.Partitions, "partitions", 0, "the `number` of partitions, which can only grow")
	flags.StringVar(&s.Seal, "seal", "", "how new records are stored: `record|batch|none`")
	flags.StringVar(&s.Signatures, "signatures", "", "whether sources must sign: `required|optional`")
	flags.StringVar(&s.OnInvalid, "on-invalid", "", "what a reader meets at a tampered or planted record: `halt|skip`")
	flags.StringVar(&s.Owner, "owner", "", "the `user` who holds every right on the stream")
	flags.BoolFunc("compacted", "keep only the last record of each key", setOptional(&s.Compacted, true))
	flags.Func("label", "the least `label` of every record, as LEVEL or LEVEL:CATEGORY,...", setText(&s.Label))
	flags.Func("subject", "seal each subject's records under a key of its own; the `field` may be a path, key or header:NAME", setText(&s.Subject))
	flags.Func("content", "the `declaration` of its fields for queries, as in \"value DOUBLE IN Celsius, room STRING\"", setText(&s.Content))
	flags.Func("sites", "the `sites` besides the gateways' own where queries may process it, with commas between; \"\" for none", func(text string) error {
		s.Sites = append([]string{}, strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))...)
		return nil
	})
	flags.BoolFunc("seal-keys", "hide record keys from the broker", setOptional(&s.SealKeys, true))
	flags.StringVar(&s.MirrorOf, "mirror-of", "", "the topic is a copy of this sealed stream of a trusted site: `SITE:ID`")
	flags.Func("config", "a setting of the topic, as `key=value`; repeatable", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write key=value")
		}
		if s.Config == nil {
			s.Config = map[string]string{}
		}
		s.Config[key] = value
		return nil
	})
}

// setOptional parses a boolean flag into a field that stays nil without it.
func setOptional(field **bool, meaning bool) func(string) error {
	return func(text string) error {
		value, err := strconv.ParseBool(text)
		*field = new(value == meaning)
		return err
	}
}

// setText stores a flag's text, even if it is empty, in a field that stays nil without it.
func setText(field **string) func(string) error {
	return func(text string) error {
		*field = &text
		return nil
	}
}

func streamList(a *app) *cobra.Command {
	return a.control("list", "List the streams that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		streams, err := c.Streams(ctx)
		r.row("NAME", "OWNER", "SEAL", "SIGNATURES", "POLICY")
		for _, s := range streams {
			r.row(s.Name, s.Owner, sealing(s), s.Signatures, enforcement(s))
		}
		return streams, err
	})
}

func streamShow(a *app) *cobra.Command {
	return a.control("show NAME", "Describe a stream", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		stream, err := c.Stream(ctx, args[0])
		r.stream(stream)
		return stream, err
	})
}

func streamDrop(a *app) *cobra.Command {
	var yes bool
	cmd := a.control("drop NAME", "Delete a stream with its topic, records and grants", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		if !yes && isTerminal(a.stdin) && !a.agrees(ctx, "Delete "+printable(args[0])+" and its records for good?") {
			return nil, errors.New("did not delete the stream\nhint: \"weir stream detach\" leaves its topic")
		}
		r.say("dropped stream %s", args[0])
		return c.DropStream(ctx, args[0])
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, as when standard input is no terminal")
	return cmd
}

func streamAttach(a *app) *cobra.Command {
	var req api.Attach
	cmd := a.control("attach PATTERN", "Put existing topics under Weir, unprotected", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Pattern = args[0]
		result, err := c.Attach(ctx, req)
		r.warnings = result.Warnings
		verb := "attached"
		if req.DryRun {
			verb = "would attach"
		}
		for _, name := range result.Attached {
			r.say("%s %s", verb, name)
		}
		for _, skipped := range result.Skipped {
			r.say("skipped %s: %s", skipped.What, skipped.Why)
		}
		return result, err
	})
	cmd.Example = "  weir stream attach 'orders.*' --owner billing --observe"
	cmd.Flags().StringVar(&req.Owner, "owner", "", "the `user` who will hold every right on them (required)")
	cmd.Flags().BoolVar(&req.Observe, "observe", false, "let through, and note, the reads and writes that policy would deny")
	cmd.Flags().BoolVar(&req.Replace, "replace", false, "make a new stream of a topic that was made again around Weir")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "only say what would be attached")
	cmd.MarkFlagsOneRequired("owner")
	return cmd
}

func streamDetach(a *app) *cobra.Command {
	var req api.Detach
	cmd := a.control("detach NAME", "Forget a stream and its grants, and leave its topic", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		result, err := c.Detach(ctx, args[0], req)
		r.say("detached stream %s", args[0])
		r.warnings = result.Warnings
		return result, err
	})
	cmd.Flags().BoolVar(&req.Force, "force", false, "detach it even though its sealed records become unreadable")
	return cmd
}

func sealing(s api.Stream) string {
	if s.ViewOf != "" {
		return "view of " + s.ViewOf
	}
	if s.EndToEnd {
		return "end to end"
	}
	return s.Seal
}

func enforcement(s api.Stream) string {
	switch {
	case s.Observe:
		return "observed"
	case s.Switching:
		return "enforced; switch unfinished"
	}
	return "enforced"
}

func (r *report) stream(s api.StreamDetail) {
	r.warnings = s.Warnings
	r.field("stream", s.Name)
	r.field("id", s.ID)
	r.field("owner", s.Owner)
	r.field("created", s.Created.Format(time.RFC3339))
	r.fieldIfSet("content", s.Content)
	r.fieldIfSet("sites", strings.Join(s.Sites, ", "))
	r.fieldIfSet("written by queries", s.Derived)
	r.field("seal", sealing(s.Stream))
	r.field("label", strings.Fields(s.Label)...)
	if s.Subject != "" {
		r.field("subject", s.Subject)
	}
	if s.SealKeys {
		r.field("record keys", "sealed")
	}
	r.field("mirror of", strings.Fields(s.MirrorOf)...)
	r.field("signatures", s.Signatures)
	r.field("on invalid", s.OnInvalid)
	r.field("policy", enforcement(s.Stream))
	r.field("compacted", yesNo(s.Compacted))
	r.field("partitions", strconv.Itoa(s.Partitions))
	r.field("replication", strconv.Itoa(s.Replication))
	r.payload(s.PayloadSettings)
	r.advertised(s.Advertised)
	var periods, config, grants []string
	for _, p := range s.Unprotected {
		from, to := "the start", "onwards"
		if len(p.From) > 0 {
			from = fmt.Sprint("offsets ", p.From)
		}
		if len(p.To) > 0 {
			to = fmt.Sprint("until offsets ", p.To)
		}
		periods = append(periods, "from "+from+" "+to)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Config)) {
		config = append(config, key+"="+s.Config[key])
	}
	for _, g := range s.Grants {
		grants = append(grants, fmt.Sprintf("%s on %s to %s", g.Right, g.Object, g.Holder))
	}
	r.field("unprotected", periods...)
	r.field("config", config...)
	r.field("grants", grants...)
}
