# Passing a right on. The holder of a passable grant may give its right to others, and
# what it gives holds only while a chain of passable grants, each in force, leads back
# to one that was given outright. So a revocation, an expiry or a lost role ends all
# that was passed from it, and users who pass to each other in a ring keep nothing alive.
package oxrbac

backed(grant) if not grant.passed_by

backed(grant) if {
	grant.passed_by
	some link in chain_behind(grant)
	not link.passed_by
}

# The grants that this one rests on, up to 16 passes away.
chain_behind(grant) := five_passes(five_passes(five_passes(sources_of(grant))))

five_passes(grants) := grants if {
	one_pass(grants) == grants
} else := one_pass(one_pass(one_pass(one_pass(one_pass(grants)))))

one_pass(grants) := grants | {source | some grant in grants; grant.passed_by; some source in sources_of(grant)}

sources_of(grant) := passable_grants(object.get(grant, "passed_by", ""), grant.right, grant.object)

# The passer has no session here, so each role that it holds counts.
passable_grants(passer, right, object) := {grant |
	passer != ""
	not suspended(passer)
	some grant in grants_to(standing(passer, with_inherited(roles_assigned_to(passer))), object)
	grant.right == right
	grant.passable
	timely(grant)
}

suspended(user) if {
	data.catalog.users[user].suspended
	not input.at_any_hour
}

# May this session pass input.action on? A deny of "grant" stops that too.
may_pass if {
	has_to_pass
	count(data.weir.deny) == 0 with input.action as "grant"
}

has_to_pass if "grant" in rights

has_to_pass if data.weir.permit == true with input.action as "grant"

has_to_pass if {
	some grant in grants_in_force
	grant.passable
	input.action in {grant.right, "discover"}
}
