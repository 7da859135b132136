package oxrbac_test

holds_at(terms, moment) if {
	users := {"visitor": {"grants": [object.union({"rights": ["read"], "object": "stream:quotes"}, terms)]}}
	now := time.parse_rfc3339_ns(moment)
	may("visitor", "read", "stream:quotes") with data.users as users with time.now_ns as now
}

test_a_grant_ends_at_the_moment_that_it_expires if {
	holds_at({"expires": "2030-01-01T12:00:00Z"}, "2030-01-01T11:59:59.999Z")
	not holds_at({"expires": "2030-01-01T12:00:00Z"}, "2030-01-01T12:00:00Z")
}

office := {"hours": {"days": ["mon", "tue", "wed", "thu", "fri"], "from": "09:00", "to": "17:00", "zone": "Europe/Berlin"}}

test_hours_include_their_start_and_not_their_end if {
	not holds_at(office, "2030-01-07T07:59:59Z")
	holds_at(office, "2030-01-07T08:00:00Z")
	holds_at(office, "2030-01-07T15:59:59Z")
	not holds_at(office, "2030-01-07T16:00:00Z")
}

test_hours_hold_on_their_days_only if not holds_at(office, "2030-01-05T12:00:00Z")

test_hours_move_with_summer_time if {
	holds_at(office, "2030-07-01T07:00:00Z")
	not holds_at(office, "2030-07-01T15:00:00Z")
}

test_a_night_belongs_to_the_day_on_which_it_begins if {
	friday_night := {"hours": {"days": ["fri"], "from": "22:00", "to": "06:00", "zone": "UTC"}}
	not holds_at(friday_night, "2030-01-04T05:00:00Z")
	holds_at(friday_night, "2030-01-04T22:00:00Z")
	holds_at(friday_night, "2030-01-05T05:59:59Z")
	not holds_at(friday_night, "2030-01-05T06:00:00Z")
	not holds_at(friday_night, "2030-01-05T23:00:00Z")
}

test_an_hour_that_the_clocks_repeat_holds_both_times if {
	early := {"hours": {"from": "02:00", "to": "03:00", "zone": "Europe/Berlin"}}
	holds_at(early, "2030-10-27T00:30:00Z")
	holds_at(early, "2030-10-27T01:30:00Z")
	not holds_at(early, "2030-10-27T02:30:00Z")
}

test_the_day_is_the_zones_own if {
	monday := {"hours": {"days": ["mon"], "from": "00:00", "to": "24:00", "zone": "Pacific/Auckland"}}
	holds_at(monday, "2030-01-06T11:00:00Z")
	not holds_at(monday, "2030-01-07T11:00:00Z")
}
