package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/node"
)

func init() { register(initCommand) }

func initCommand(a *app) *cobra.Command {
	var options node.InitOptions
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a config, certificates, keys, a policy bundle and the admin's profile",
		Long: `Write all that a gateway needs into DIR: a config, a private certificate authority
and a server certificate, a keystore, a policy bundle, and the first admin's profile.
No broker is contacted, and no file is overwritten.`,
		Example: `  weir init gateway --upstream localhost:9092
  weir init /etc/weir --upstream kafka-1:9092,kafka-2:9092 --listen :9192 --host weir.example`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not pass for "here" or "no passphrase".
			if args[0] == "" {
				return misusef("the folder's name is empty")
			}
			if cmd.Flags().Changed("passphrase-file") && options.PassphraseFile == "" {
				return misusef("--passphrase-file is empty")
			}
			made, err := node.Init(args[0], options)
			if err != nil {
				return err
			}
			return a.printInitialized(args[0], made)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Upstream, "upstream", nil, "Kafka's bootstrap addresses, as `HOST:PORT` (default localhost:9092)")
	flags.StringSliceVar(&options.Hosts, "host", nil, "a `name` or IP address for the certificate; the first is advertised unless --listen is loopback")
	flags.StringVar(&options.Listen, "listen", "", "the `address` for Kafka clients (default 127.0.0.1:9192)")
	flags.StringVar(&options.Control, "control", "", "the `address` of the control API (default 127.0.0.1:9190)")
	flags.StringVar(&options.PassphraseFile, "passphrase-file", "", "lock the keystore with the passphrase in this `file`")
	return cmd
}

func (a *app) printInitialized(dir string, made node.Initialized) error {
	if a.json {
		return a.printJSON(map[string]string{"config": made.Config, "profile": made.Profile, "ca": made.CA, "keystore": made.Keystore})
	}
	asTyped := func(path string) string { return shellWord(filepath.Join(dir, filepath.Base(path))) }
	_, err := fmt.Fprintf(a.stdout, `Initialized %s. Start the gateway:

  weir serve -c %s

Then, as its admin, in another terminal:

  export WEIR_PROFILE=%s
  weir stream create notes

Back up %s now: nothing that Weir seals can be read without it.
`, dir, asTyped(made.Config), shellWord(made.Profile), asTyped(made.Keystore))
	return err
}

var plainShellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
