package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
)

func init() { register(consumeCommand) }

func consumeCommand(a *app) *cobra.Command {
	var (
		s         client.Selection
		partition int32
		offset    int64
	)
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print the records of a stream",
		Long: `Print the value of each committed record of a stream, one to a line.

It waits for new records until it is interrupted, unless --until-end or --max
ends it. With --json, each line is an object that holds the whole record.`,
		Example: `  weir consume quotes --from-beginning --until-end
  weir consume quotes --group basic.dashboard --json
  weir consume quotes --partition 0 --offset 120 --max 5`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Topic = args[0]
			if cmd.Flags().Changed("partition") {
				s.Partition = &partition
			}
			if cmd.Flags().Changed("offset") {
				s.Offset = &offset
			}
			if cmd.Flags().Changed("max") && s.Max == 0 {
				return misusef("--max must be at least 1")
			}
			if err := s.Check(); err != nil {
				return misuse{err}
			}
			profile, err := a.profile()
			if err != nil {
				return err
			}
			if s.UntilEnd && !s.FromBeginning && s.Group == "" && s.Offset == nil {
				fmt.Fprintln(a.stderr, "note: this starts and stops at the end; add --from-beginning to print what is stored")
			}
			return client.Consume(cmd.Context(), profile, s, client.NewPrinter(a.stdout, a.json, isTerminal(a.stdout)).Print)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&s.FromBeginning, "from-beginning", false, "start at the oldest record, not the end; a group's commits come first")
	flags.BoolVar(&s.UntilEnd, "until-end", false, "stop where the stream ended when the command began")
	flags.StringVar(&s.Group, "group", "", "share the partitions with this consumer `group`, and commit what is printed")
	flags.Int64Var(&s.Max, "max", 0, "stop after this `number` of records")
	flags.Int32Var(&partition, "partition", 0, "read only this `partition`")
	flags.Int64Var(&offset, "offset", 0, "start at this `offset` of --partition")
	return cmd
}
