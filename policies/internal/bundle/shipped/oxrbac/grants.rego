# Grants, to the user or to an active role, from the catalog or from the bundle's data.
package oxrbac

holders contains concat(":", ["user", input.principal.name])

holders contains concat(":", ["role", role]) if some role in active_roles

# The object as a grant writes it, such as "stream:quotes".
target := concat(":", [input.object.type, input.object.name])

rights contains right if {
	some holder in holders
	some right in data.catalog.grants[holder].exact[target]
}

rights contains right if {
	some holder in holders
	some pattern, granted in data.catalog.grants[holder].patterns
	matches(pattern, target)
	some right in granted
}

rights contains right if {
	some grant in bundle_grants
	covers_object(grant)
	some right in grant.rights
}

bundle_grants contains grant if some grant in data.users[input.principal.name].grants

bundle_grants contains grant if {
	some role in active_roles
	some grant in data.roles[role].grants
}

covers_object(grant) if matches(grant.object, target)

covers_object(grant) if {
	grant.object == "cluster"
	input.object.type == "cluster"
}
