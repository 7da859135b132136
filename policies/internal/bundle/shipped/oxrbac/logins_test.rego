package oxrbac_test

test_a_relayed_login_only_discovers_a_protected_stream if {
	relayed := {"name": "exchange", "login": "broker-relay"}
	session_may(relayed, "read", "stream:plain")
	every name in ["stream:quotes", "stream:signed", "stream:unsealed"] {
		{right | some right in data.oxrbac.rights_on.stream; session_may(relayed, right, name)} == {"discover"}
	}
}

test_the_brokers_word_never_makes_an_admin if {
	every login in ["broker-password", "broker-relay"] {
		active({"name": "root", "login": login}) == set()
		active({"name": "root", "login": login, "activate": ["admin"]}) == set()
		active({"name": "deputy", "login": login}) == {"operator"}
	}
	active({"name": "deputy", "login": "password"}) == {"operator", "admin"}
}
