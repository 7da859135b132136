package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

const completionTimeout = 3 * time.Second

// A lister asks the gateway for the names of one kind that the user may discover.
type lister func(context.Context, *api.Client) []string

func listing[T any](all func(*api.Client, context.Context) ([]T, error), name func(T) string) lister {
	return func(ctx context.Context, c *api.Client) (names []string) {
		things, _ := all(c, ctx) // a shell has nowhere to show why there are none
		for _, thing := range things {
			names = append(names, name(thing))
		}
		return names
	}
}

var listers = map[string]lister{
	"stream": listing((*api.Client).Streams, func(s api.Stream) string { return s.Name }),
	"view":   listing((*api.Client).Views, func(v api.View) string { return v.Name }),
	"user":   listing((*api.Client).Users, func(u api.User) string { return u.Name }),
	"role":   listing((*api.Client).Roles, func(r api.Role) string { return r.Name }),
	"query":  listing((*api.Client).Queries, func(q api.Query) string { return q.Name }),
	"model":  listing((*api.Client).Models, func(m api.Model) string { return m.Name }),
}

// addCompletions has the first argument of each command complete to a name, if its usage says that it is one.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
	list := listers[kindOfArgument(cmd)]
	if list == nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		c, err := a.controlClient()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		// Others choose the names, and a shell may expand what it is offered.
		unfit := func(name string) bool {
			return !strings.HasPrefix(name, begun) || strings.Trim(name, plainInShell) != ""
		}
		return slices.DeleteFunc(list(ctx, c), unfit), cobra.ShellCompDirectiveNoFileComp
	}
}

const plainInShell = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

func kindOfArgument(cmd *cobra.Command) string {
	words := append(strings.Fields(cmd.Use), "")
	switch argument := strings.Trim(words[1], "[]."); {
	case argument == "STREAM", argument == "TOPIC":
		return "stream"
	case argument == "USER":
		return "user"
	case argument != "NAME" || cmd.Name() == "create":
		return ""
	case cmd.Parent().Name() == "sink", cmd.Parent().Name() == "action":
		return "query"
	}
	return cmd.Parent().Name()
}
