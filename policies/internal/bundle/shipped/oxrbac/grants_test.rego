package oxrbac_test

test_a_grant_gives_one_right_on_one_object if {
	may("trader", "read", "stream:quotes")
	not may("trader", "insert", "stream:quotes")
	not may("trader", "read", "stream:plain")
	not may("trader", "discover", "group:quotes")
}

test_a_grant_to_an_inactive_role_gives_nothing if {
	not session_may({"name": "trader", "activate": ["auditor"]}, "read", "stream:quotes")
}

test_a_user_named_like_a_role_gets_nothing_of_it if not may("junior", "read", "stream:quotes")

test_a_grant_may_name_a_pattern if {
	may("feed", "insert", "stream:exchange.eu.ticks")
	not may("feed", "insert", "stream:exchanges")
}

test_grants_may_be_kept_in_the_bundle if {
	roles := {"auditor": {"grants": [{"rights": ["use"], "object": "group:audit.*"}]}}
	users := {"visitor": {"grants": [{"rights": ["adjust"], "object": "cluster"}]}}
	may("trader", "use", "group:audit.1") with data.roles as roles
	not may("careful", "use", "group:audit.1") with data.roles as roles
	may("visitor", "adjust", "cluster:kafka") with data.users as users
}
