package oxrbac_test

scoped(name) := {"name": name, "scope": [{"right": "read", "object": {"type": "stream", "name": "q*"}}]}

test_a_scope_narrows_an_owner if {
	session_may(scoped("exchange"), "read", "stream:quotes")
	session_may(scoped("exchange"), "discover", "stream:quotes")
	not session_may(scoped("exchange"), "insert", "stream:quotes")
	not session_may(scoped("exchange"), "discover", "stream:plain")
}

test_a_scope_narrows_an_admin if not session_may(scoped("root"), "discover", "group:quotes")

test_a_scope_gives_nothing if not session_may(scoped("stranger"), "read", "stream:quotes")
