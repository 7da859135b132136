package oxrbac_test

import data.oxrbac.matches

test_a_star_is_any_run_of_characters if {
	every name in ["a..z", "a.b.c.z", "a.é\n.z"] {
		matches("a.*.z", name)
	}
	matches("*", "")
}

test_a_pattern_covers_the_whole_name if {
	not matches("a*a", "a")
	not matches("a*z", "azb")
	not matches("a*z", "az\n")
	not matches("*a", "ab")
}

test_nothing_else_is_special if {
	every text in [".", "?", "[a]", "{a,b}", "a|b", "a+", "(a)", "^a", "a$", `\w`, `\`] {
		matches(concat("", ["*", text]), text)
		not matches(concat("", ["*", text]), "a")
	}
}
