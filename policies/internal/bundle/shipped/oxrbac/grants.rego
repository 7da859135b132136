# Grants, to the user or to an active role, from the catalog or from the bundle's data.
#
# Wherever it is kept, a grant is {"right", "object", "to"}, and may also have
# "passable", "passed_by", "expires" and "hours".
package oxrbac

rights contains grant.right if some grant in grants_in_force

grants_in_force contains grant if {
	some grant in session_grants
	timely(grant)
	backed(grant)
}

session_grants := grants_to(session_standing, target)

session_standing := standing(input.principal.name, active_roles)

# The object as a grant writes it, such as "stream:quotes".
target := concat(":", [input.object.type, input.object.name])

# Where to look for the grants of a user with some roles.
standing(user, roles) := {
	"holders": {concat(":", ["user", user])} | {concat(":", ["role", role]) | some role in roles},
	"bundle_grants": bundle_grants(user, roles),
}

grants_to(whose, object) := (plain_grants(whose.holders, names) | grants_on_terms(whose.holders, names)) | in_bundle if {
	names := names_of(object)
	in_bundle := {grant | some grant in whose.bundle_grants; matches(grant.object, names[_])}
}

plain_grants(to, names) := by_name | by_pattern if {
	by_name := {{"right": right, "object": name, "to": holder} |
		right := data.catalog.grants[to[holder]].exact[names[name]][_]
	}
	by_pattern := {{"right": right, "object": pattern, "to": holder} |
		granted := data.catalog.grants[to[holder]].patterns[pattern]
		matches(pattern, names[_])
		some right in granted
	}
}

grants_on_terms(to, names) := by_name | by_pattern if {
	by_name := {grant | grant := data.catalog.grants[to[_]].exact_on_terms[names[_]][_]}
	by_pattern := {grant |
		grants := data.catalog.grants[to[_]].patterns_on_terms[pattern]
		matches(pattern, names[_])
		some grant in grants
	}
}

bundle_grants(user, roles) := to_user | to_roles if {
	to_user := {grant | some entry in data.users[user].grants; some grant in spelled_out(entry, "user", user)}
	to_roles := {grant | has_bundle_roles; some role in roles; some entry in data.roles[role].grants; some grant in spelled_out(entry, "role", role)}
}

# An entry in the bundle may list several rights.
spelled_out(entry, kind, name) := {object.union(entry, own) |
	some right in entry.rights
	own := {"right": right, "to": concat(":", [kind, name])}
}
