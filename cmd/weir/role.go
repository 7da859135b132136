package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func init() { register(roleCommand) }

func roleCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "role", Short: "Manage roles and what they inherit"}
	cmd.AddCommand(roleCreate(a), roleList(a), roleShow(a), roleAlter(a), roleDrop(a))
	return cmd
}

func roleCreate(a *app) *cobra.Command {
	var inherits []string
	cmd := a.control("create NAME", "Create a role", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		role, err := c.CreateRole(ctx, api.Role{Name: args[0], Inherits: inherits})
		r.role(role)
		return role, err
	})
	cmd.Flags().StringSliceVar(&inherits, "inherits", nil, "include the rights of this `role`; repeatable")
	return cmd
}

func roleList(a *app) *cobra.Command {
	return a.control("list", "List the roles that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		roles, err := c.Roles(ctx)
		r.row("NAME", "INHERITS")
		for _, role := range roles {
			r.row(role.Name, commas(role.Inherits))
		}
		return roles, err
	})
}

func roleShow(a *app) *cobra.Command {
	return a.control("show NAME", "Describe a role", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		role, err := c.Role(ctx, args[0])
		r.role(role)
		return role, err
	})
}

func roleAlter(a *app) *cobra.Command {
	var req api.AlterRole
	cmd := a.control("alter NAME", "Change what a role inherits", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		role, err := c.AlterRole(ctx, args[0], req)
		r.role(role)
		return role, err
	})
	cmd.Flags().StringSliceVar(&req.AddInherits, "add-inherits", nil, "include the rights of this `role`")
	cmd.Flags().StringSliceVar(&req.RemoveInherits, "remove-inherits", nil, "stop including those of this `role`")
	cmd.MarkFlagsOneRequired("add-inherits", "remove-inherits")
	return cmd
}

func roleDrop(a *app) *cobra.Command {
	return a.control("drop NAME", "Remove a role with its grants", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("dropped role %s", args[0])
		return c.DropRole(ctx, args[0])
	})
}

func (r *report) role(role api.RoleDetail) {
	r.warnings = role.Warnings
	r.field("role", role.Name)
	r.field("inherits", commas(role.Inherits))
	r.field("members", role.Members...)
	r.held(role.Grants)
}
