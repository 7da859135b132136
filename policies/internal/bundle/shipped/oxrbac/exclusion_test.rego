package oxrbac_test

apart := {"auditor": {"excludes": ["junior"]}}

test_a_session_with_both_roles_may_do_nothing if not may("trader", "read", "stream:quotes") with data.roles as apart

test_either_role_works_alone if {
	session_may({"name": "trader", "activate": ["senior"]}, "read", "stream:quotes") with data.roles as apart
	session_may({"name": "trader", "activate": ["auditor"]}, "discover", "user:trader") with data.roles as apart
}

test_an_inherited_role_is_excluded_too if {
	not session_may({"name": "trader", "activate": ["senior", "auditor"]}, "read", "stream:quotes") with data.roles as apart
}
