package oxrbac_test

gets_a_producer_id(grant) if {
	may("writer", "insert", "cluster:kafka") with data.users as {"writer": {"grants": [grant]}}
}

test_a_right_to_write_any_stream_gives_a_producer_id if gets_a_producer_id({"rights": ["update"], "object": "stream:none.*"})

test_a_right_to_read_gives_none if not gets_a_producer_id({"rights": ["read"], "object": "stream:*"})

test_a_right_to_create_users_gives_none if not gets_a_producer_id({"rights": ["create"], "object": "user:*"})
