package oxrbac_test

test_an_owner_holds_every_right_but_create_attach_and_declassify if {
	held := {right | some right in data.oxrbac.rights_on.stream; may("exchange", right, "stream:quotes")}
	data.oxrbac.rights_on.stream - held == {"create", "attach", "declassify"}
}

test_an_owner_holds_nothing_on_a_group_of_the_same_name if not may("exchange", "drop", "group:quotes")
