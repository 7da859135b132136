package main

import (
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
)

func init() { register(signCommand) }

func signCommand(a *app) *cobra.Command {
	var options client.SidecarOptions
	cmd := &cobra.Command{
		Use:   "sign",
		Short: "Sign for any Kafka producer, as a sidecar",
		Long: `Stand between a producer and the gateway. The producer bootstraps from the sidecar and
needs no login or TLS; the sidecar signs each batch with the profile's source key and logs
in as the profile's user. Beyond loopback, its own clients must log in.

It also seals, and opens for consumers, the streams that the profile lists under end_to_end.`,
		Example: `  weir sign --profile exchange.yaml &
  kcat -P -b 127.0.0.1:9292 -t quotes -l quotes.jsonl`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			profile, err := a.profile()
			if err != nil {
				return err
			}
			log := node.Log{}.Logger(a.stderr)
			sidecar, address, err := client.StartSidecar(cmd.Context(), profile, options, log)
			if err != nil {
				return err
			}
			defer sidecar.Close()
			log.Info("signing", zap.String("source", profile.SourceName()), zap.String("bootstrap", address))
			if a.json {
				if err := a.printJSON(map[string]string{"bootstrap": address}); err != nil {
					return err
				}
			}
			<-cmd.Context().Done()
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:9292", "the `address` that producers bootstrap from")
	flags.StringVar(&options.Advertise, "advertise", "", "the `host` that producers are told (default: the one in --listen)")
	flags.IntVar(&options.PortBase, "broker-port-base", 0, "serve broker N on this `port` plus N (default: free ports)")
	flags.StringVar(&options.User, "client-user", "", "make producers log in with SCRAM, under this `name`")
	flags.StringVar(&options.PasswordFile, "client-password-file", "", "the `file` that holds their password")
	flags.StringVar(&options.TLS.Cert, "tls-cert", "", "serve producers over TLS, with this certificate `file`")
	flags.StringVar(&options.TLS.Key, "tls-key", "", "the `file` that holds its key")
	cmd.MarkFlagsRequiredTogether("client-user", "client-password-file")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}
