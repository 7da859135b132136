package oxrbac_test

token(issuer, subject, right) := {
	"name": issuer, "login": "weir-token", "subject": subject,
	"scope": [{"right": right, "object": {"type": "stream", "name": "quotes"}}],
}

test_a_token_for_oneself_needs_only_the_right if session_may(token("trader", "trader", "read"), "read", "stream:quotes")

test_a_token_for_another_needs_leave_to_pass_the_right_on if {
	not session_may(token("trader", "partner", "read"), "read", "stream:quotes")
	not session_may(token("trader", "partner", "read"), "discover", "stream:quotes")
	session_may(token("exchange", "partner", "read"), "read", "stream:quotes")
}

test_an_admin_lends_nothing_that_it_does_not_hold if not session_may(token("root", "partner", "read"), "read", "stream:quotes")

test_a_token_with_no_scope_allows_nothing if not session_may({"name": "exchange", "login": "weir-token"}, "read", "stream:quotes")

test_a_token_to_write_gets_a_producer_id if {
	session_may(token("feed", "partner", "insert"), "insert", "cluster:kafka")
	not session_may(token("feed", "feed", "read"), "insert", "cluster:kafka")
}
