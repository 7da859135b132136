package shipped_test

import data.oxrbac_test.catalog
import data.oxrbac_test.may
import data.oxrbac_test.request

reason(name, action, object) := why if {
	why := data.weir.reason with input as request({"name": name}, action, object) with data.catalog as catalog
}

test_a_permit_allows if may("stranger", "read", "stream:quotes") with data.weir.permit as true

test_a_deny_beats_owner_admin_and_permit if {
	every name in ["exchange", "root", "stranger"] {
		not may(name, "drop", "stream:quotes") with data.weir.deny as {"no"} with data.weir.permit as true
	}
}

test_the_reason_is_the_same_whether_or_not_the_stream_exists if {
	reason("stranger", "read", "stream:quotes") == reason("stranger", "read", "stream:absent")
}

test_a_deny_is_explained_only_to_one_who_has_the_right if {
	reason("trader", "read", "stream:quotes") == "embargo" with data.weir.deny as {"embargo"}
	reason("stranger", "read", "stream:quotes") != "embargo" with data.weir.deny as {"embargo"}
}
