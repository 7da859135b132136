package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/demo"
)

func init() { register(demoCommand) }

func demoCommand(a *app) *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show what Weir does, on a broker of its own",
		Long: `Run a small stock-price provider: what the broker holds, what each user sees, and a forged,
a replayed and an unauthorized write. Each claim is checked, and a false one fails the command.

With --serve the gateway goes on running, and DIR/demo.json lists its addresses and logins.
Started again with the same --dir, it resumes.`,
		Example: `  weir demo
  weir demo --serve --dir demo
  weir demo --upstream localhost:9092`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Story, options.Log = a.stdout, a.stderr; a.json {
				options.Story = a.stderr
			}
			options.Ready = func(info demo.Info) { a.printServing(options.Serve, info) }
			return demo.Run(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Serve, "serve", false, "keep serving after the story, until interrupted")
	flags.StringVar(&options.Dir, "dir", "", "keep the demo in this `folder` (default: a temporary one)")
	flags.StringSliceVar(&options.Upstream, "upstream", nil, "use the Kafka at this `address`, not the embedded broker")
	return cmd
}

func (a *app) printServing(serving bool, info demo.Info) {
	switch {
	case a.json && serving:
		_ = a.printJSON(info) // it serves whether or not anyone reads this
	case a.json:
		_ = a.printJSON(map[string]bool{"checked": true})
	case serving:
		fmt.Fprintf(a.stdout, `
The gateway is serving at %s until you interrupt it. In another terminal, try:

  weir consume quotes --from-beginning --until-end --profile %s
  echo '{"symbol":"INIT","price":8,"volume":10,"trader":"me"}' | weir produce quotes --profile %s

The console is at %s, and each user's password is in its profile.
`, info.Bootstrap, shellWord(info.Users["basic"].Profile), shellWord(info.Users["exchange"].Profile), info.Control)
	}
}
