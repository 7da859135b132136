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

test_weirs_transactional_ids_are_denied_to_all if {
	not may("greedy", "use", "transaction:__weir_reseal") with data.weir.permit as true
	may("greedy", "use", "transaction:reseal") with data.weir.permit as true
}
