# What "weir policy explain", "who-can" and "diff" ask. No decision depends on this file.
package oxrbac

# The grants that would give the right, with what stands in the way of each.
considered contains {"grant": grant, "obstacle": obstacle(grant), "links": links(grant)} if {
	some grant in grants_to(standing(input.principal.name, held_roles), target)
	input.action in {grant.right, "discover"}
}

obstacle(grant) := "it has expired" if {
	expired(grant)
} else := "this is outside its hours" if {
	out_of_hours(grant)
} else := "whoever passed it on may not do so now" if {
	not backed(grant)
} else := "its role is not active" if {
	not grant in session_grants
} else := ""

links(grant) := [{"grant": link, "sources": sources_of(link)} | some link in ({grant} | chain_behind(grant))]

# No other right can be allowed.
possible_rights contains right if some right in rights

possible_rights contains right if {
	some right in rights_on[input.object.type]
	data.weir.permit == true with input.action as right
}

# The grants that limit input.action to some times. There are none if it is allowed without them.
limiting_grants contains grant if {
	some grant in timed_grants
	input.action in {grant.right, "discover"}
	untimed := grants_in_force - timed_grants
	not data.weir.allow with data.oxrbac.grants_in_force as untimed
}

timed_grants contains grant if {
	some grant in grants_in_force
	count(object.filter(grant, {"expires", "hours"})) > 0
}

passable_grants_in_force contains grant if {
	some grant in grants_in_force
	grant.right == input.action
	grant.passable
	may_pass
}
