package oxrbac_test

test_nothing_is_allowed_unless_granted if {
	every action in data.oxrbac.rights_on.stream {
		not may("stranger", action, "stream:quotes")
	}
}

test_any_right_implies_discover if may("feed", "discover", "stream:exchange.ticks")

test_a_user_discovers_only_itself if {
	may("trader", "discover", "user:trader")
	not may("trader", "alter", "user:trader")
	not may("trader", "discover", "user:root")
	not may("trader", "discover", "role:trader")
}
