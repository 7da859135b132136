# Some roles may not be active together. A user may hold both, and chooses one at login.
package oxrbac

conflicts := in_catalog | in_bundle if {
	in_catalog := {sort([role, other]) | other := data.catalog.roles[active_roles[role]].excludes[_]; other in active_roles}
	in_bundle := {sort([role, other]) | has_bundle_roles; other := data.roles[active_roles[role]].excludes[_]; other in active_roles}
}

# Such a login is refused. This stops the sessions that were open before.
forbidden contains sprintf("the roles %s and %s may not be active together", pair) if some pair in conflicts
