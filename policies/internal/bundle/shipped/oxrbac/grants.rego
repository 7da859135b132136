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

session_grants := grants_to(input.principal.name, active_roles, target)

# The object as a grant writes it, such as "stream:quotes".
target := concat(":", [input.object.type, input.object.name])

grants_to(user, roles, object) := union({
	plain_grants(holders(user, roles), names_of(object)),
	grants_on_terms(holders(user, roles), names_of(object)),
	{grant | some grant in bundle_grants(user, roles); some name in names_of(object); matches(grant.object, name)},
})

holders(user, roles) := {concat(":", ["user", user])} | {concat(":", ["role", role]) | some role in roles}

plain_grants(to, names) := by_name | by_pattern if {
	by_name := {{"right": right, "object": name, "to": holder} |
		some name in names
		some holder in to
		some right in data.catalog.grants[holder].exact[name]
	}
	by_pattern := {{"right": right, "object": pattern, "to": holder} |
		some holder in to
		some pattern, granted in data.catalog.grants[holder].patterns
		some name in names
		matches(pattern, name)
		some right in granted
	}
}

grants_on_terms(to, names) := by_name | by_pattern if {
	by_name := {grant |
		some name in names
		some holder in to
		some grant in data.catalog.grants[holder].exact_on_terms[name]
	}
	by_pattern := {grant |
		some holder in to
		some pattern, grants in data.catalog.grants[holder].patterns_on_terms
		some name in names
		matches(pattern, name)
		some grant in grants
	}
}

bundle_grants(user, roles) := to_user | to_roles if {
	to_user := {grant | some entry in data.users[user].grants; some grant in spelled_out(entry, "user", user)}
	to_roles := {grant | some role in roles; some entry in data.roles[role].grants; some grant in spelled_out(entry, "role", role)}
}

# An entry in the bundle may list several rights.
spelled_out(entry, kind, name) := {object.union(entry, own) |
	some right in entry.rights
	own := {"right": right, "to": concat(":", [kind, name])}
}
