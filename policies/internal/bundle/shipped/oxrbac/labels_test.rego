package oxrbac_test

import data.oxrbac.dominate

test_a_label_dominates_lower_levels_with_fewer_categories if {
	dominate({"secret:a,b"}, "internal:a")
	dominate({""}, "public")
	not dominate({"internal:a"}, "secret")
	not dominate({"secret"}, ":a")
}

test_labels_dominate_together if dominate({"secret", ":a", "internal:b"}, "secret:a,b")

test_levels_may_be_declared if {
	dominate({"red"}, "amber") with data.labels as {"levels": ["green", "amber", "red"]}
	not dominate({"secret"}, "amber") with data.labels as {"levels": ["green", "amber", "red"]}
}

test_nothing_dominates_an_undeclared_level if not dominate({"secret"}, "cosmic")
