# Some roles may not be active together. A user may hold both, and chooses one at login.
package oxrbac

conflicts contains sort([role, other]) if {
	some role in active_roles
	some other in data.catalog.roles[role].excludes
	other in active_roles
}

conflicts contains sort([role, other]) if {
	some role in active_roles
	some other in data.roles[role].excludes
	other in active_roles
}

# Such a login is refused. This stops the sessions that were open before.
forbidden contains sprintf("the roles %s and %s may not be active together", pair) if some pair in conflicts
