package shipped_test

test_a_role_left_inactive_is_still_held if {
	principal := {"name": "visitor", "claimed_roles": ["a", "b"], "activate": ["a", "c"]}
	data.weir.active_roles == {"a"} with input.principal as principal
	data.weir.held_roles == {"a", "b"} with input.principal as principal
	data.weir.refused_roles == {"c"} with input.principal as principal
}
