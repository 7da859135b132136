package oxrbac_test

test_an_admin_lacks_only_the_rights_on_data if {
	lacks := {[kind, right] |
		some kind, rights in data.oxrbac.rights_on
		some right in rights
		not may("root", right, concat(":", [kind, "quotes"]))
	}
	lacks == {
		["stream", "read"], ["stream", "insert"], ["stream", "update"], ["stream", "delete"],
		["group", "use"], ["transaction", "use"], ["stream", "declassify"],
		["view", "read"], ["model", "read"], ["model", "execute"], ["operator", "execute"],
	}
}

test_an_inactive_admin_role_manages_nothing if not may("careful", "drop", "stream:quotes")
