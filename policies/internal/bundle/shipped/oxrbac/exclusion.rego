# Some roles may not be active together. A user may hold both, and chooses one at login.
package oxrbac

conflicts contains sort([role, other]) if {
	other := data.catalog.roles[active_roles[role]].excludes[_]
	other in active_roles
}

conflicts contains sort([role, other]) if {
	has_bundle_roles
	other := data.roles[active_roles[role]].excludes[_]
	other in active_roles
}

# Such a login is refused. This stops the sessions that were open before.
forbidden contains sprintf("the roles %s and %s may not be active together", pair) if some pair in conflicts
