package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/record/plural"
)

// A misuse is an error in how a command was called. It exits with status 2.
type misuse struct{ error }

func (m misuse) Unwrap() error { return m.error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// prepare makes every command under cmd treat misuse alike. Whatever fails
// before started is set was refused by cobra: a flag, or the arguments.
func prepare(cmd *cobra.Command, started *bool) {
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		// Flags meant for a mistyped subcommand would otherwise take the blame.
		cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
			if failed == cmd && cmd.Flags().NArg() > 0 {
				return unknownCommand(cmd, cmd.Flags().Arg(0))
			}
			return err
		})
	}
	if cmd.Args == nil && cmd.Use == cmd.Name() {
		cmd.Args = cobra.ExactArgs(0)
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err := check(cmd, args)
			if err != nil && !strings.Contains(err.Error(), "\nhint: ") {
				return wrongArguments(cmd, args, err)
			}
			return err
		}
	}
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return body(cmd, args)
		}
	}
}

// wrongArguments words the refusal of a command's arguments.
func wrongArguments(cmd *cobra.Command, args []string, err error) error {
	why := ": " + err.Error()
	switch counted := strings.Contains(why, " arg(s)"); { // as cobra's own checks say
	case len(args) > 0 && nearestCommand(cmd, args[0]) != "":
		return unknownCommand(cmd, args[0])
	case counted && len(args) == 0:
		why = " with no argument"
	case counted:
		why = " with " + plural.Of(len(args), "argument")
	}
	return misusef("cannot run %q%s\nhint: the form is %q", cmd.CommandPath(), why, cmd.UseLine())
}

// needSubcommand is the body of a command that only groups others.
func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	fmt.Fprintln(cmd.ErrOrStderr(), cmd.UsageString())
	return misusef("%q needs one of the commands above", cmd.CommandPath())
}

func unknownCommand(parent *cobra.Command, name string) error {
	if near := nearestCommand(parent, name); near != "" {
		return misusef("%q has no command %q\nhint: did you mean %q?", parent.CommandPath(), name, near)
	}
	return misusef("%q has no command %q\nhint: see %q", parent.CommandPath(), name, parent.CommandPath()+" --help")
}

// likeVerbs are the words that people try for one another.
var likeVerbs = [][]string{
	{"create", "add", "issue", "new"},
	{"alter", "update", "edit", "set"},
	{"drop", "revoke", "end", "delete", "remove", "rm"},
	{"show", "list", "describe", "get"},
}

// nearestCommand names the subcommand that a word probably means, or none.
func nearestCommand(parent *cobra.Command, word string) string {
	for _, verbs := range likeVerbs {
		if !parent.HasParent() || !slices.Contains(verbs, word) {
			continue
		}
		for _, verb := range verbs {
			if slices.ContainsFunc(parent.Commands(), func(sub *cobra.Command) bool { return sub.Name() == verb }) {
				return verb
			}
		}
	}
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(word); len(near) > 0 {
		return near[0]
	}
	return ""
}

// What cobra says of flags that are missing or do not go together. Its errors have no types.
var (
	flagsRequired  = regexp.MustCompile(`^required flag\(s\) (.+) not set$`)
	oneRequired    = regexp.MustCompile(`^at least one of the flags in the group \[(.+)\] is required$`)
	flagsTogether  = regexp.MustCompile(`^if any flags in the group \[(.+?)\] are set they must all be set`)
	flagsExclusive = regexp.MustCompile(`^if any flags in the group .* \[(.+)\] were all set$`)
	flagName       = regexp.MustCompile(`[\w-]+`)
)

// rewordFlags says in Weir's words which flags a command lacks or cannot combine.
// Any other message stays as it is.
func rewordFlags(cmd *cobra.Command, message string) string {
	for _, form := range []struct {
		pattern             *regexp.Regexp
		format, conjunction string
	}{
		{flagsRequired, "cannot run %q without %s", "and"},
		{oneRequired, "cannot run %q without %s", "or"},
		{flagsTogether, "cannot run %q with only one of %s", "and"},
		{flagsExclusive, "cannot run %q with %s together", "and"},
	} {
		if match := form.pattern.FindStringSubmatch(message); match != nil {
			names := flagName.FindAllString(match[1], -1)
			list := "--" + names[len(names)-1]
			if len(names) > 1 {
				list = "--" + strings.Join(names[:len(names)-1], ", --") + " " + form.conjunction + " " + list
			}
			return fmt.Sprintf(form.format, cmd.CommandPath(), list)
		}
	}
	return message
}
