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
No broker is contacted, and no file is overwritten. With --kms there is no keystore:
the keys are made in Vault unless they are there, and are tried once.`,
		Example: `  weir init gateway --upstream localhost:9092
  weir init /etc/weir --upstream kafka-1:9092,kafka-2:9092 --listen :9192 --host weir.example
  weir init gateway --kms hashivault://weir --vault-address https://vault.example:8200 --vault-token-file vault.token`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not pass for "here" or "no passphrase".
			if args[0] == "" {
				return misusef("the folder's name is empty")
			}
			if cmd.Flags().Changed("passphrase-file") && options.PassphraseFile == "" {
				return misusef("--passphrase-file is empty")
			}
			if cmd.Flags().Changed("kms") && options.KMS == "" {
				return misusef("--kms is empty")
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
	flags.StringSliceVar(&options.Levels, "level", nil, "give this `level` a wrapping key of its own in the keystore")
	flags.StringVar(&options.KMS, "kms", "", "keep the keys at this `URI`, such as hashivault://weir, in place of a keystore")
	flags.StringVar(&options.Vault.Address, "vault-address", "", "Vault's `URL` (default $VAULT_ADDR)")
	flags.StringVar(&options.Vault.TokenFile, "vault-token-file", "", "the `file` that holds Vault's token (default: the token in $VAULT_TOKEN)")
	flags.StringVar(&options.Vault.Transit, "vault-transit", "", "the `mount` of Vault's Transit engine (default transit)")
	flags.StringVar(&options.Vault.KV, "vault-kv", "", "the `mount` of Vault's key-value engine, for the anchors (default secret)")
	cmd.MarkFlagsMutuallyExclusive("kms", "passphrase-file")
	cmd.MarkFlagsMutuallyExclusive("kms", "level")
	return cmd
}

func (a *app) printInitialized(dir string, made node.Initialized) error {
	if a.json {
		return a.printJSON(map[string]string{"config": made.Config, "profile": made.Profile, "ca": made.CA, "keystore": made.Keystore})
	}
	asTyped := func(path string) string { return shellWord(filepath.Join(dir, filepath.Base(path))) }
	backUp := "Back up " + asTyped(made.Keystore) + " now: nothing that Weir seals can be read without it."
	if made.Keystore == "" {
		backUp = `Nothing that Weir seals can be read without the KMS, or a backup from "weir keys export".`
	}
	_, err := fmt.Fprintf(a.stdout, `Initialized %s. Start the gateway:

  weir serve -c %s

Then, as its admin, in another terminal:

  export WEIR_PROFILE=%s
  weir stream create notes

%s
`, dir, asTyped(made.Config), shellWord(made.Profile), backUp)
	return err
}

var plainShellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
