# A role includes the roles that it inherits, up to 64 steps away. Cycles do no harm.
#
# Rego has no recursion, and graph.reachable would read every role for each
# decision. These steps read only the roles that they reach, and each of those once.
package oxrbac

with_inherited(roles) := walk_64({"reached": roles - barred_roles, "newest": roles - barred_roles}).reached

walk_64(walk_so_far) := walk_16(walk_16(walk_16(walk_16(walk_so_far))))

walk_16(walk_so_far) := walk_so_far if {
	count(walk_so_far.newest) == 0
} else := walk_4(walk_4(walk_4(walk_4(walk_so_far))))

walk_4(walk_so_far) := walk_so_far if {
	count(walk_so_far.newest) == 0
} else := step(step(step(step(walk_so_far))))

step(walk_so_far) := {"reached": walk_so_far.reached | newest, "newest": newest} if {
	newest := inherited_by(walk_so_far.newest) - (walk_so_far.reached | barred_roles)
}

inherited_by(roles) := in_catalog | in_bundle if {
	in_catalog := {junior | junior := data.catalog.roles[roles[_]].inherits[_]}
	in_bundle := {junior | has_bundle_roles; junior := data.roles[roles[_]].inherits[_]}
}

default has_bundle_roles := false

has_bundle_roles if data.roles

# A role out of reach could be one that a restriction depends on.
forbidden contains "the user's roles inherit through more than 64 steps" if {
	count(held_roles) > 64
	count(inherited_by(held_roles) - (held_roles | barred_roles)) > 0
}
