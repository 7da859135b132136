package oxrbac_test

obstacles(principal, grants) := found if {
	considered := data.oxrbac.considered with input as request(principal, "read", "stream:quotes") with data.catalog as holding(grants)
	found := {each.obstacle | some each in considered}
}

test_each_grant_has_its_obstacle if {
	obstacles({"name": "trader"}, [outright("role:junior")]) == {""}
	obstacles({"name": "trader", "activate": ["auditor"]}, [outright("role:junior")]) == {"its role is not active"}
	obstacles({"name": "b"}, [passed("a", "user:b")]) == {"whoever passed it on may not do so now"}
	obstacles({"name": "b"}, [object.union(outright("user:b"), {"expires": "2001-01-01T00:00:00Z"})]) == {"it has expired"}
}

limiting(name) := grants if {
	timed := object.union(outright(concat(":", ["user", name])), {"expires": "2199-01-01T00:00:00Z"})
	grants := data.oxrbac.limiting_grants with input as request({"name": name}, "read", "stream:quotes") with data.catalog as holding([timed])
}

test_an_expiry_limits_only_one_who_has_the_right_no_other_way if {
	count(limiting("b")) == 1
	count(limiting("exchange")) == 0
}
