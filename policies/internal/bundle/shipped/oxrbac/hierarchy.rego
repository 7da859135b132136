# A role includes the roles that it inherits, up to 64 steps away. Cycles do no harm.
#
# Rego has no recursion, and graph.reachable would read every role for each
# decision. These steps read only the roles that they reach. OPA remembers a
# function's answers, so the steps after the last new role cost next to nothing.
package oxrbac

with_inherited(roles) := sixteen_steps(sixteen_steps(sixteen_steps(sixteen_steps(roles))))

sixteen_steps(roles) := four_steps(four_steps(four_steps(four_steps(roles))))

four_steps(roles) := one_step(one_step(one_step(one_step(roles))))

one_step(roles) := (roles | union({inherited_by(role) | some role in roles})) - barred_roles

inherited_by(role) := in_catalog | in_bundle if {
	in_catalog := {junior | some junior in data.catalog.roles[role].inherits}
	in_bundle := {junior | some junior in data.roles[role].inherits}
}

# A role out of reach could be one that a restriction depends on.
forbidden contains "the user's roles inherit through more than 64 steps" if one_step(held_roles) != held_roles
