// Weir is a security proxy for Apache Kafka. This package holds its flags and
// printing; each command has a file, and registers itself from there.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weirproxy/weir/internal/client"
)

const (
	exitSuccess = 0
	exitFailure = 1
	exitMisuse  = 2
)

func main() { os.Exit(runProcess()) }

// runProcess connects run to the process's arguments, streams and signals.
func runProcess() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe is then an error like any other, and commands can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// An app is what every command shares. Results go to stdout, and progress and
// logs to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	profilePath    string // --profile
	json           bool   // --json
}

// profile loads the profile that --profile or WEIR_PROFILE names.
func (a *app) profile() (*client.Profile, error) {
	path := a.profilePath
	if path == "" {
		path = os.Getenv("WEIR_PROFILE")
	}
	if path == "" {
		return nil, misusef("this command needs a profile, which says where the gateway is and who you are\n" +
			`hint: pass --profile FILE or set WEIR_PROFILE; "weir init" writes the first one`)
	}
	return client.LoadProfile(path)
}

// printJSON prints v to stdout, on one line.
func (a *app) printJSON(v any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, client.PrintableJSON(bytes.TrimSuffix(line.Bytes(), []byte("\n"))))
	return err
}

// isTerminal reports whether one of the app's streams is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A misuse is an error in how a command was called. It exits with status 2.
type misuse struct{ error }

func (m misuse) Unwrap() error { return m.error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

var commands []func(*app) *cobra.Command

var subcommands = map[string][]func(*app) *cobra.Command{}

// registerUnder adds a command to a top-level one of another file's. Call it from init.
func registerUnder(parent string, command func(*app) *cobra.Command) {
	subcommands[parent] = append(subcommands[parent], command)
}

// register adds a top-level command. Call it from init.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// run carries out one command line, less the program's name, and returns the
// exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand(&app{stdin: stdin, stdout: stdout, stderr: stderr})
	started := false
	prepare(root, &started)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || closedPipe(err) {
		return exitSuccess
	}
	message, status := err.Error(), exitFailure
	if _, marked := errors.AsType[misuse](err); marked || !started {
		status = exitMisuse
		if !strings.Contains(message, "\nhint: ") {
			message += fmt.Sprintf("\nhint: see %q", cmd.CommandPath()+" --help")
		}
	}
	fmt.Fprintln(stderr, "weir:", message)
	return status
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "A security proxy for Apache Kafka",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVar(&a.profilePath, "profile", "", "the `file` that names the gateway and your login (default $WEIR_PROFILE)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	for _, command := range commands {
		parent := command(a)
		for _, subcommand := range subcommands[parent.Name()] {
			parent.AddCommand(subcommand(a))
		}
		root.AddCommand(parent)
	}
	root.SetHelpCommand(helpCommand())
	root.InitDefaultCompletionCmd()
	a.addCompletions(root)
	return root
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
				return fmt.Errorf("%s: %w\nhint: the form is %q", cmd.Name(), err, cmd.UseLine())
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

// needSubcommand is the body of a command that only groups others.
func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	fmt.Fprintln(cmd.ErrOrStderr(), cmd.UsageString())
	return misusef("%q needs one of the commands above", cmd.CommandPath())
}

func unknownCommand(parent *cobra.Command, name string) error {
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(name); len(near) > 0 {
		return misusef("%q has no command %q\nhint: did you mean %q?", parent.CommandPath(), name, near[0])
	}
	return misusef("%q has no command %q\nhint: see %q", parent.CommandPath(), name, parent.CommandPath()+" --help")
}

// closedPipe reports whether stdout's reader has gone, as after "| head". A
// socket's broken pipe is a net.OpError, and so is still a failure.
func closedPipe(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(failed, syscall.EPIPE)
}
