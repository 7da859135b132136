package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func init() {
	registerUnder("stream", streamInfer)
	register(vocabularyCommand)
}

func streamInfer(a *app) *cobra.Command {
	var confirm bool
	cmd := a.control("infer NAME", "Propose a stream's content from its first events", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		inferred, err := c.Infer(ctx, args[0])
		if r.row(inferred.Content); err == nil && confirm {
			_, err = c.AlterStream(ctx, args[0], api.AlterStream{Settings: api.Settings{Content: &inferred.Content}})
		} else if err == nil {
			fmt.Fprintf(a.stderr, "note: inferred from %s; declare it with --confirm, or add units and a watermark and pass it to \"weir stream alter %s --content\"\n",
				plural.Of(inferred.Events, "event"), printable(args[0]))
		}
		return inferred, err
	})
	cmd.Flags().BoolVar(&confirm, "confirm", false, "declare it as the stream's content")
	return cmd
}

func vocabularyCommand(a *app) *cobra.Command {
	alter := func(use, short string, request func(args []string) api.AlterVocabulary) *cobra.Command {
		return a.control(use, short, func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
			v, err := c.AlterVocabulary(ctx, request(args))
			r.vocabulary(v)
			return v, err
		})
	}
	synonyms := alter("synonyms NAME NAME...", "Declare that field names have one meaning", func(args []string) api.AlterVocabulary {
		return api.AlterVocabulary{Synonyms: args}
	})
	synonyms.Args, synonyms.Example = cobra.MinimumNArgs(2), "  weir vocabulary synonyms value temperature temp"
	unit := alter("unit DEFINITION", "Define a unit", func(args []string) api.AlterVocabulary { return api.AlterVocabulary{Unit: args[0]} })
	unit.Example = `  weir vocabulary unit "furlong = 201.168 m"`

	cmd := &cobra.Command{Use: "vocabulary", Short: "Teach the matchmakers synonyms and units"}
	cmd.AddCommand(
		a.control("show", "List the synonyms, and the units that were defined", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
			v, err := c.Vocabulary(ctx)
			r.vocabulary(v)
			return v, err
		}),
		synonyms, unit,
		alter("drop WORD", "Forget a synonym or a unit", func(args []string) api.AlterVocabulary { return api.AlterVocabulary{Drop: args[0]} }),
	)
	return cmd
}

func (r *report) vocabulary(v api.Vocabulary) {
	var sets []string
	for _, set := range v.Synonyms {
		sets = append(sets, commas(set))
	}
	r.field("synonyms", sets...)
	r.field("units", v.Units...)
}
