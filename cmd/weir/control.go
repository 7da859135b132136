package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
)

// A controlBody is the body of a command that calls the control API. It returns
// the result that --json prints, and adds to the report that is printed otherwise.
type controlBody func(ctx context.Context, c *api.Client, args []string, r *report) (result any, err error)

// control makes a command that takes exactly the arguments that use names.
func (a *app) control(use, short string, body controlBody) *cobra.Command {
	arguments, _, _ := strings.Cut(use, " --")
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(arguments, " ")),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.controlClient()
			if err != nil {
				return err
			}
			defer c.Close()
			var r report
			result, err := body(cmd.Context(), c, args, &r)
			if err != nil {
				return printableRefusal(err)
			}
			return a.printResult(result, &r)
		},
	}
}

// printResult prints a report's warnings, and then the report or, with --json, the result.
func (a *app) printResult(result any, r *report) error {
	if a.warn(r.warnings); a.json {
		return a.printJSON(result)
	}
	return r.writeTo(a.stdout)
}

// printableRefusal makes the gateway's words safe for a terminal. Other errors stay as they are.
func printableRefusal(err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err
	}
	return &api.Error{Status: refusal.Status, Message: printable(refusal.Message), Hint: printable(hintFor(refusal))}
}

// keepLines lets a refusal that quotes SQL keep its caret on a line of its own.
func keepLines(err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err
	}
	lines := strings.Split(err.Error(), "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	if hint := hintFor(refusal); refusal.Hint == "" && hint != "" {
		lines = append(lines, "hint: "+hint)
	}
	return errors.New(strings.Join(lines, "\n"))
}

// hintFor is a refusal's own hint, or else one that suits the command line.
func hintFor(refusal *api.Error) string {
	switch {
	case refusal.Hint != "":
		return refusal.Hint
	case refusal.Status == http.StatusUnauthorized:
		return "check the profile's user and password, or that its token is still good"
	case refusal.Status == http.StatusForbidden && strings.HasPrefix(refusal.Message, "denied "):
		return `"weir policy explain RIGHT OBJECT" says why, and an owner or admin can give a right with "weir grant"`
	}
	return ""
}

func (a *app) controlClient() (*api.Client, error) {
	profile, err := a.profile()
	if err != nil {
		return nil, err
	}
	if profile.Control == "" {
		return nil, errors.New("the profile does not name the gateway's control API\nhint: add \"control: https://HOST:PORT\"")
	}
	config, err := profile.TLS()
	if err != nil {
		return nil, err
	}
	password, err := profile.Secret()
	if err != nil {
		return nil, err
	}
	token, err := profile.Bearer()
	if err != nil {
		return nil, err
	}
	c, err := api.NewClient(profile.Control, config, profile.User, password.Reveal())
	if err == nil {
		c.UseToken(token.Reveal())
	}
	return c, err
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "warning:", printable(warning))
	}
}

// agrees asks the person at the terminal. Without one, the answer is no.
func (a *app) agrees(ctx context.Context, question string) bool {
	if !isTerminal(a.stdin) {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return ctx.Err() == nil && (answer == "y" || answer == "yes")
}

// A report is a command's result as people read it: rows, whose cells line up.
type report struct {
	rows     []string
	warnings []string
}

// row is the only way into a report, so no name reaches a terminal unescaped.
func (r *report) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	r.rows = append(r.rows, strings.Join(cells, "\t"))
}

func (r *report) say(format string, args ...any) { r.row(fmt.Sprintf(format, args...)) }

// field adds a row for each value, and labels the first.
func (r *report) field(label string, values ...string) {
	for _, value := range values {
		r.row(label, value)
		label = ""
	}
}

func (r *report) writeTo(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range r.rows {
		if _, err := fmt.Fprintln(table, row); err != nil {
			return err
		}
	}
	return table.Flush()
}

// commas lists names in one cell.
func commas(names []string) string { return cmp.Or(strings.Join(names, ", "), "-") }

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func printable(text string) string { return client.Cell(text) }
