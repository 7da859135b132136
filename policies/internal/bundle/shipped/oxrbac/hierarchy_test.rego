package oxrbac_test

chain(steps) := {sprintf("r%d", [i]): {"inherits": [sprintf("r%d", [i + 1])]} | some i in numbers.range(1, steps)}

test_a_cycle_is_harmless if {
	roles := {"junior": {"inherits": ["senior"]}}
	active({"name": "careful"}) == {"junior", "senior"} with data.roles as roles
}

test_inheritance_reaches_64_steps if {
	roles := object.union(chain(63), {"r64": {"inherits": ["junior"]}})
	session_may({"name": "visitor", "claimed_roles": ["r1"]}, "read", "stream:quotes") with data.roles as roles
}

test_a_deeper_hierarchy_denies if {
	roles := chain(65)
	not session_may({"name": "exchange", "claimed_roles": ["r1"]}, "read", "stream:quotes") with data.roles as roles
}
