package oxrbac_test

test_all_held_and_claimed_roles_are_active_by_default if {
	active({"name": "trader", "claimed_roles": ["guest"]}) == {"senior", "junior", "auditor", "guest"}
}

test_default_roles_narrow_a_session if active({"name": "careful"}) == {"junior"}

test_a_default_role_that_is_not_held_activates_nothing if active({"name": "demoted"}) == set()

test_a_session_may_choose_beyond_its_defaults if active({"name": "careful", "activate": ["admin"]}) == {"admin"}

test_an_inherited_role_can_be_activated_alone if active({"name": "trader", "activate": ["junior"]}) == {"junior"}

test_a_role_that_is_not_held_is_never_active if active({"name": "trader", "activate": ["admin"]}) == set()

test_a_user_outside_the_catalog_has_its_claimed_roles if {
	active({"name": "visitor", "claimed_roles": ["senior"]}) == {"senior", "junior"}
}

test_roles_may_be_kept_in_the_bundle if {
	active({"name": "visitor"}) == {"senior", "junior"} with data.users as {"visitor": {"roles": ["senior"]}}
}
