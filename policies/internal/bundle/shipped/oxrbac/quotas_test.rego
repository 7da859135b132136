package oxrbac_test

test_the_smallest_stated_amount_counts if {
	quotas := {{"requests": 5, "priority": "high"}, {"requests": 9, "priority": "low"}, {"requests": 0}}
	data.oxrbac.stated_limits == {"requests": 5, "priority": 0} with data.weir.quotas as quotas
}
