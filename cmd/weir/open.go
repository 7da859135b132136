package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
)

func init() { register(openCommand) }

func openCommand(a *app) *cobra.Command {
	var (
		path      string
		partition int32
		offset    int64
	)
	cmd := &cobra.Command{
		Use:   "open TOPIC",
		Short: "Decrypt a topic without a gateway",
		Long: `Print every committed record of a topic in the clear, as "weir consume" does, with only
the key provider and the brokers that a gateway's config names. No policy applies.

A record that was altered or planted is named on stderr and left out, and the exit status is then 1.`,
		Example: "  weir open quotes -c gateway/weir.yaml --json > quotes.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s := client.Selection{Topic: args[0], UntilEnd: true, FromBeginning: !cmd.Flags().Changed("offset")}
			if cmd.Flags().Changed("partition") {
				s.Partition = &partition
			}
			if !s.FromBeginning {
				s.Offset = &offset
			}
			if err := s.Check(); err != nil {
				return misuse{err}
			}
			keys, err := a.keyholder(cmd.Context(), path, "weir open", s.Topic)
			if err != nil {
				return err
			}
			defer keys.Close()
			count, err := keys.Open(cmd.Context(), s, client.NewPrinter(a.stdout, a.json, isTerminal(a.stdout)).Print,
				func(err error) { a.warn([]string{err.Error()}) })
			if count.Destroyed > 0 {
				fmt.Fprintf(a.stderr, "note: records left out because their keys were destroyed: %d\n", count.Destroyed)
			}
			if err == nil && count.Invalid > 0 {
				return fmt.Errorf("records of %q left out because they were altered or planted: %d", s.Topic, count.Invalid)
			}
			return err
		},
	}
	configFlag(cmd, &path)
	cmd.Flags().Int32Var(&partition, "partition", 0, "read only this `partition`")
	cmd.Flags().Int64Var(&offset, "offset", 0, "start at this `offset` of --partition")
	return cmd
}

func (a *app) keyholder(ctx context.Context, path, command, topic string) (*node.Keyholder, error) {
	config, err := loadConfig(path)
	if err != nil {
		return nil, err
	}
	keys, err := node.OpenKeyholder(ctx, config)
	if err != nil {
		return nil, err
	}
	// It may be all that is left after a disaster, so it goes on without the audit log.
	if err := keys.Announce(ctx, command, topic); err != nil {
		a.warn([]string{"this is not audited: " + err.Error()})
	}
	return keys, nil
}
