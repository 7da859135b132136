package oxrbac_test

with_grant(rights, object) := {"visitor": {"grants": [{"rights": rights, "object": object}]}}

test_a_view_answers_to_both_names if {
	every granted in ["view:dear", "stream:dear", "view:*", "stream:d*"] {
		may("visitor", "read", "stream:dear") with data.users as with_grant(["read"], granted)
		may("visitor", "read", "view:dear") with data.users as with_grant(["read"], granted)
	}
}

test_a_grant_on_views_reaches_no_other_stream if {
	not may("visitor", "read", "stream:quotes") with data.users as with_grant(["read"], "view:*")
	not may("visitor", "create", "stream:new") with data.users as with_grant(["create"], "view:*")
}

test_create_on_either_pattern_makes_a_view if {
	every granted in ["view:n*", "stream:n*"] {
		may("visitor", "create", "view:new") with data.users as with_grant(["create"], granted)
	}
}
