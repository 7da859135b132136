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
	"github.com/weirproxy/weir/internal/node"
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

// loadConfig loads the config that --config names.
func loadConfig(path string) (*node.Config, error) {
	config, err := node.LoadConfig(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w\nhint: name the gateway's config with -c FILE; \"weir init\" writes one", err)
	}
	return config, err
}

// configFlag adds --config to a command that cannot do without a gateway's config.
func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "config", "c", "weir.yaml", "the gateway's config `file`")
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
		message, status = rewordFlags(cmd, message), exitMisuse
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
	arrangeHelp(root)
	a.addCompletions(root)
	return root
}

// closedPipe reports whether stdout's reader has gone, as after "| head". A
// socket's broken pipe is a net.OpError, and so is still a failure.
func closedPipe(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(failed, syscall.EPIPE)
}
