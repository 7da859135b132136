package main

import (
	"cmp"
	"context"
	"strings"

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
	var req api.Role
	cmd := a.control("create NAME", "Create a role", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		req.Name = args[0]
		role, err := c.CreateRole(ctx, req)
		r.role(role)
		return role, err
	})
	cmd.Flags().StringSliceVar(&req.Inherits, "inherits", nil, "include the rights of this `role`; repeatable")
	cmd.Flags().StringSliceVar(&req.Excludes, "excludes", nil, "never be active together with this `role`; repeatable")
	cmd.Flags().StringVar(&req.Clearance, "clearance", "", "let the role read up to this `label`, such as secret or internal:hr,pii")
	cmd.Example = "  weir role create approver --inherits staff --excludes requester --clearance confidential"
	return cmd
}

func roleList(a *app) *cobra.Command {
	return a.control("list", "List the roles that you may discover", func(ctx context.Context, c *api.Client, _ []string, r *report) (any, error) {
		roles, err := c.Roles(ctx)
		r.row("NAME", "INHERITS", "EXCLUDES", "CLEARANCE")
		for _, role := range roles {
			r.row(role.Name, commas(role.Inherits), commas(role.Excludes), cmp.Or(role.Clearance, "-"))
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
	cmd := a.control("alter NAME", "Change what a role inherits and excludes, and its clearance", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		role, err := c.AlterRole(ctx, args[0], req)
		r.role(role)
		return role, err
	})
	cmd.Flags().StringSliceVar(&req.AddInherits, "add-inherits", nil, "include the rights of this `role`")
	cmd.Flags().StringSliceVar(&req.RemoveInherits, "remove-inherits", nil, "stop including those of this `role`")
	cmd.Flags().StringSliceVar(&req.AddExcludes, "add-excludes", nil, "never be active together with this `role`")
	cmd.Flags().StringSliceVar(&req.RemoveExcludes, "remove-excludes", nil, "allow that again for this `role`")
	clearanceFlag(cmd, &req.Clearance)
	cmd.Example = "  weir role alter senior --add-inherits traders --clearance secret:pii"
	cmd.MarkFlagsOneRequired("add-inherits", "remove-inherits", "add-excludes", "remove-excludes", "clearance")
	return cmd
}

func clearanceFlag(cmd *cobra.Command, clearance **string) {
	cmd.Flags().Func("clearance", "the highest `label` to read, such as secret or internal:hr,pii; \"\" for none", func(text string) error {
		*clearance = &text
		return nil
	})
}

func roleDrop(a *app) *cobra.Command {
	return a.control("drop NAME", "Delete a role with its grants", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		r.say("dropped role %s", args[0])
		outcome, err := c.DropRole(ctx, args[0])
		r.warnings = outcome.Warnings
		return outcome, err
	})
}

func (r *report) role(role api.RoleDetail) {
	r.warnings = role.Warnings
	r.field("role", role.Name)
	r.field("inherits", commas(role.Inherits))
	r.field("excludes", role.Excludes...)
	r.field("clearance", strings.Fields(role.Clearance)...)
	r.field("members", role.Members...)
	r.held(role.Grants)
}
