package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/node"
)

func init() { register(workerCommand) }

func workerCommand(a *app) *cobra.Command {
	var (
		listen, credentialsPath string
		tethered                bool
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Evaluate overloaded queries' filters and sums, on ciphertext alone",
		Long: `Work for gateways on a machine that need not be trusted. It gets evaluation keys and
encrypted batches over mutual TLS, cannot decrypt, and stores nothing. It prints its address
once it listens.`,
		Example: `  weir worker init rented
  weir worker --credentials rented/worker.pem --listen :9400`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if credentialsPath == "" {
				return misusef(`give --credentials the %s that "weir worker init" wrote`, node.WorkerFile)
			}
			credentials, err := node.ReadWorkerCredentials(credentialsPath)
			if err != nil {
				return err
			}
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
			if err != nil {
				return fmt.Errorf("cannot listen on %q: %w\nhint: choose another address with --listen", listen, err)
			}
			if tethered {
				go func() {
					_, _ = io.Copy(io.Discard, a.stdin) // an error is an end too
					stop()
				}()
			}
			fmt.Fprintln(a.stdout, listener.Addr())
			log := node.Log{}.Logger(a.stderr)
			return engine.ServeWorker(ctx, listener, credentials, func(peer string, err error) {
				log.Warn("a session broke off", zap.String("peer", peer), zap.Error(err))
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:9400", "the `address` that gateways connect to")
	cmd.Flags().StringVar(&credentialsPath, "credentials", "", "the `file` with its key, its certificate and that of the gateways")
	cmd.Flags().BoolVar(&tethered, "tethered", false, "stop when standard input ends, as it does when the gateway that started it goes")
	cmd.AddCommand(&cobra.Command{
		Use: "init DIR", Short: "Make the credentials of a worker, and those of its gateways", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := node.InitWorker(args[0], time.Now()); err != nil {
				return err
			}
			forWorker, forGateways := filepath.Join(args[0], node.WorkerFile), filepath.Join(args[0], node.WorkerGatewayFile)
			if a.json {
				return a.printJSON(map[string]string{"worker": forWorker, "gateway": forGateways})
			}
			fmt.Fprintf(a.stdout, "wrote %s for the worker's machine, and %s for workers.NAME.credentials in the gateways' config\n", forWorker, forGateways)
			return nil
		},
	})
	return cmd
}
