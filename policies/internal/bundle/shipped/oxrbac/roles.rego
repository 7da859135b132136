# Which roles a user holds, and which of them its session has active.
#
# A user need not be in the catalog: a certificate or a token can vouch for it.
package oxrbac

held_roles := with_inherited(assigned_roles - barred_roles)

active_roles := with_inherited(requested_roles & held_roles) if {
	count(requested_roles) > 0
} else := with_inherited(default_roles & held_roles) if {
	count(default_roles) > 0
} else := held_roles

assigned_roles := roles_assigned_to(input.principal.name) | {role | some role in input.principal.claimed_roles}

roles_assigned_to(user) := in_catalog | in_bundle if {
	in_catalog := {role | some role in data.catalog.users[user].roles}
	in_bundle := {role | some role in data.users[user].roles}
}

default_roles contains role if some role in data.catalog.users[input.principal.name].default_roles

default_roles contains role if some role in data.users[input.principal.name].default_roles

requested_roles contains role if some role in input.principal.activate
