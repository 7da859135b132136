package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weirproxy/weir/internal/control/api"
)

const maxPasswordInput = 4096 // more than the gateway takes, so that it says what the limit is

func init() { register(userCommand) }

func userCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "user", Short: "Manage users, their passwords and their source keys"}
	cmd.AddCommand(userCreate(a), userList(a), userShow(a), userAlter(a), userPassword(a), userDrop(a))
	return cmd
}

func userCreate(a *app) *cobra.Command {
	var req api.CreateUser
	var fromStdin, noPassword, sourceKey bool
	var profilePath string
	cmd := a.control("create NAME", "Create a user, and print its new password", func(ctx context.Context, c *api.Client, args []string, r *report) (_ any, err error) {
		var result struct {
			api.UserDetail
			Password string `json:"password,omitempty"`
			handout
		}
		req.Name = args[0]
		if sourceKey && profilePath == "" {
			return nil, misusef("--source-key needs somewhere to put the key\nhint: add --write-profile FILE, or enrol a key of your own with \"weir user enrol\"")
		}
		if !noPassword {
			if req.Password, result.Password, err = a.newPassword(fromStdin); err != nil {
				return nil, err
			}
		}
		// The files come first: a user whose key could not be saved is of no use.
		if profilePath != "" {
			if result.handout, err = a.writeHandout(profilePath, &req, sourceKey); err != nil {
				return nil, err
			}
		}
		if result.UserDetail, err = c.CreateUser(ctx, req); err != nil {
			return nil, result.abandon(err)
		}
		r.user(result.UserDetail)
		for _, line := range [][2]string{{"new password", result.Password}, {"profile", result.Profile}, {"source key", result.SourceKey}} {
			if line[1] != "" {
				r.field(line[0], line[1])
			}
		}
		return result, nil
	})
	cmd.Flags().StringSliceVar(&req.Roles, "role", nil, "give the user this `role`; repeatable")
	cmd.Flags().StringVar(&req.Clearance, "clearance", "", "let the user read up to this `label`, such as secret or internal:hr,pii")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password from stdin")
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "for a user who logs in by certificate, token or the broker's password")
	cmd.Flags().StringVar(&profilePath, "write-profile", "", "write the user's profile to this new `file`")
	cmd.Flags().BoolVar(&sourceKey, "source-key", false, "generate a source key beside the profile, and enrol it")
	cmd.MarkFlagsMutuallyExclusive("password-stdin", "no-password")
	return cmd
}

func userPassword(a *app) *cobra.Command {
	var fromStdin bool
	cmd := a.control("password NAME", "Replace a user's password, or your own", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		password, generated, err := a.newPassword(fromStdin)
		if err != nil {
			return nil, err
		}
		outcome, err := c.SetPassword(ctx, args[0], api.SetPassword{Password: password})
		r.field("user", args[0])
		if generated != "" {
			r.field("new password", generated)
		}
		r.warnings = []string{"profiles and clients that hold the old password can no longer log in"}
		return struct {
			api.Outcome
			Password string `json:"password,omitempty"`
		}{outcome, generated}, err
	})
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password from stdin")
	return cmd
}

// newPassword reads a password or makes one. Only one that it made is for showing.
func (a *app) newPassword(fromStdin bool) (password, show string, err error) {
	if !fromStdin {
		password = rand.Text()
		return password, password, nil
	}
	var text []byte
	if file, ok := a.stdin.(*os.File); ok && isTerminal(file) {
		fmt.Fprint(a.stderr, "New password: ")
		text, err = term.ReadPassword(int(file.Fd()))
		fmt.Fprintln(a.stderr)
	} else {
		text, err = io.ReadAll(io.LimitReader(a.stdin, maxPasswordInput))
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot read the password from stdin: %w", err)
	}
	if password = strings.TrimRight(string(text), "\r\n"); password == "" {
		return "", "", errors.New("stdin held no password\nhint: leave out --password-stdin to have one generated")
	}
	return password, "", nil
}

func userList(a *app) *cobra.Command {
	return a.control("list", "List the users that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		users, err := c.Users(ctx)
		r.row("NAME", "ROLES", "PASSWORD", "KEYS")
		for _, u := range users {
			active := slices.DeleteFunc(slices.Clone(u.Keys), func(key api.Key) bool { return key.State != api.KeyActive })
			r.row(u.Name, commas(u.Roles), yesNo(u.HasPassword), strconv.Itoa(len(active)))
		}
		return users, err
	})
}

func userShow(a *app) *cobra.Command {
	return a.control("show NAME", "Describe a user", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := c.User(ctx, args[0])
		r.user(user)
		return user, err
	})
}

func userAlter(a *app) *cobra.Command {
	var req api.AlterUser
	cmd := a.control("alter NAME", "Change a user's roles, clearance and relays, or withdraw a key", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := c.AlterUser(ctx, args[0], req)
		r.user(user)
		return user, err
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&req.AddRoles, "add-role", nil, "give the user this `role`")
	flags.StringSliceVar(&req.RemoveRoles, "remove-role", nil, "take this `role` away")
	flags.Func("default-roles", "the `roles`, with commas between, of a session that chooses none; \"\" for all", func(text string) error {
		req.DefaultRoles = new(strings.FieldsFunc(text, func(c rune) bool { return c == ',' }))
		return nil
	})
	flags.StringArrayVar(&req.AddRelays, "add-relay", nil, "let this `user` submit the source's signed runs")
	flags.StringArrayVar(&req.RemoveRelays, "remove-relay", nil, "stop this `user` submitting them")
	flags.StringArrayVar(&req.RemoveKeys, "remove-key", nil, "withdraw the source key with this `fingerprint`")
	clearanceFlag(cmd, &req.Clearance)
	cmd.Example = "  weir user alter ann --add-role traders --clearance confidential"
	cmd.MarkFlagsOneRequired("clearance", "add-role", "remove-role", "default-roles", "add-relay", "remove-relay", "remove-key")
	return cmd
}

func userDrop(a *app) *cobra.Command {
	return a.control("drop NAME", "Delete a user with its grants and keys", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("dropped user %s", args[0])
		outcome, err := c.DropUser(ctx, args[0])
		r.warnings = outcome.Warnings
		return outcome, err
	})
}

func (r *report) user(u api.UserDetail) {
	r.warnings = u.Warnings
	r.field("user", u.Name)
	r.field("roles", commas(u.Roles))
	r.field("default roles", u.DefaultRoles...)
	r.field("clearance", strings.Fields(u.Clearance)...)
	if u.Suspended {
		r.field("suspended", "yes")
	}
	r.field("has password", yesNo(u.HasPassword))
	var keys []string
	for _, key := range u.Keys {
		keys = append(keys, fmt.Sprintf("%s (%s, enrolled %s, %s)", key.Fingerprint, key.Scheme, key.Enrolled.Format(time.DateOnly), key.State))
	}
	r.field("keys", keys...)
	r.field("relays", u.Relays...)
	r.field("owns", u.Owns...)
	r.held(u.Grants)
}
