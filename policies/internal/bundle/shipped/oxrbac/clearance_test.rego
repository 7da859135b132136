package oxrbac_test

cleared := {"junior": {"clearance": "confidential"}, "auditor": {"clearance": ":pii"}}

reads_at(principal, label) if data.oxrbac.reads_at(label) with input.principal as principal with data.catalog as catalog with data.roles as cleared

writes_at(principal, label) if data.oxrbac.writes_at(label) with input.principal as principal with data.catalog as catalog with data.roles as cleared

test_nobody_reads_up if {
	reads_at({"name": "trader"}, "confidential:pii")
	not reads_at({"name": "trader"}, "secret")
	not reads_at({"name": "root"}, "internal")
}

test_nobody_writes_down if {
	writes_at({"name": "trader"}, "secret:pii")
	not writes_at({"name": "trader"}, "secret")
	not writes_at({"name": "trader"}, "internal:pii")
}

test_a_user_with_no_clearance_writes_at_any_label if {
	writes_at({"name": "stranger"}, "")
	writes_at({"name": "stranger"}, "secret:pii")
}

test_an_inactive_role_clears_nothing if {
	not reads_at({"name": "trader", "activate": ["auditor"]}, "internal")
	writes_at({"name": "trader", "activate": ["auditor"]}, ":pii")
}

test_a_clearance_at_an_undeclared_level_reads_and_writes_nothing_more if {
	not reads_at({"name": "x"}, "internal") with data.users as {"x": {"clearance": "cosmic"}}
	not writes_at({"name": "x"}, "secret") with data.users as {"x": {"clearance": "cosmic"}}
}
