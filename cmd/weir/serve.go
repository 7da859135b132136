package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/node"
)

func init() { register(serveCommand) }

func serveCommand(a *app) *cobra.Command {
	var path string
	var broker int32
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: `Run the gateway and its control API until SIGINT or SIGTERM, then let the requests in
flight finish. With --json, one line on stdout says where both listen, once they do.`,
		Example: "  weir serve -c gateway/weir.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			load := func() (*node.Config, error) {
				config, err := loadConfig(path)
				if err != nil || !cmd.Flags().Changed("broker-id") {
					return config, err
				}
				if config.Gateway.BrokerID == nil || broker < 0 {
					return nil, misusef("--broker-id takes the place of gateway.broker_id, which is for \"routing: beside\", and not negative")
				}
				config.Gateway.BrokerID = &broker
				return config, nil
			}
			config, err := load()
			if err != nil {
				return err
			}
			node.PaceCollector()
			log := config.Log.Logger(a.stderr)
			for {
				switch err := a.serve(cmd.Context(), config, log); {
				case errors.Is(err, node.ErrShutdown):
					return nil
				case !errors.Is(err, node.ErrRestart):
					return err
				}
				if edited, err := load(); err != nil {
					log.Error("restarting with the config that was in use", zap.Error(err))
				} else {
					config, log = edited, edited.Log.Logger(a.stderr)
				}
			}
		},
	}
	configFlag(cmd, &path)
	cmd.Flags().Int32Var(&broker, "broker-id", 0, "the `id` of the broker that this replica is beside, so that all can share one config")
	return cmd
}

// serve runs a replica until it stops.
func (a *app) serve(ctx context.Context, config *node.Config, log *zap.Logger) error {
	n, err := node.Start(ctx, config, log)
	if err != nil {
		return err
	}
	defer n.Close()
	log.Info("serving", zap.String("bootstrap", n.Bootstrap), zap.String("control", n.Control))
	if a.json {
		if err := a.printJSON(map[string]string{"bootstrap": n.Bootstrap, "control": n.Control}); err != nil {
			return err
		}
	}
	select {
	case err := <-n.Failed():
		return err
	case <-ctx.Done():
		log.Info("draining")
		return nil
	}
}
