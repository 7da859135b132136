package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// groups are the headings of the root's help, in a newcomer's order.
var groups = []struct {
	title    string
	commands []string
}{
	{"Get started:", []string{"demo", "init", "serve", "doctor"}},
	{"Write and read streams:", []string{"stream", "view", "produce", "consume", "sign"}},
	{"Say who may do what:", []string{"user", "role", "grant", "revoke", "token", "policy"}},
	{"Keep keys, and check what happened:", []string{"keys", "open", "audit", "verify", "receipt"}},
	{"Query streams, and act on them:", []string{"query", "sink", "action", "history", "model", "simulate", "vocabulary", "worker"}},
	{"Keep the catalog in files:", []string{"export", "apply", "drift"}},
	{"Operate a gateway:", []string{"session", "adjust", "restart", "shutdown", "emergency", "bench"}},
}

// arrangeHelp puts the root's commands under their headings, and keeps the lists of flags plain.
func arrangeHelp(root *cobra.Command) {
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(group.commands, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plainFlags"))
}

func init() {
	const optionalValue = "[=true|false]" // pflag puts it after each switch; spaces keep the columns
	plain := strings.NewReplacer(optionalValue, strings.Repeat(" ", len(optionalValue)), " (default [])", "")
	cobra.AddTemplateFunc("plainFlags", plain.Replace)
}

// helpCommand replaces cobra's, which takes an unknown topic for success.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Explain a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return misuse{err}
			}
			if len(rest) > 0 {
				return unknownCommand(topic, rest[0])
			}
			return topic.Help()
		},
	}
}
