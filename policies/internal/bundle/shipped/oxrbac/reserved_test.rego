package oxrbac_test

test_weirs_topics_are_denied_to_all if {
	every action in data.oxrbac.rights_on.stream {
		not may("root", action, "stream:__weir_catalog")
		not may("greedy", action, "stream:__weir_catalog")
	}
}

test_kafkas_topics_can_be_discovered_but_not_read_or_written if {
	every name in ["stream:__consumer_offsets", "stream:__transaction_state", "stream:__share_group_state"] {
		may("greedy", "discover", name)
		not may("greedy", "read", name)
		not may("greedy", "insert", name)
		not may("greedy", "purge", name)
	}
}
