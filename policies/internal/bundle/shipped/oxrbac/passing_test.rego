package oxrbac_test

outright(to) := {"right": "read", "object": "stream:quotes", "to": to, "passable": true}

passed(by, to) := object.union(outright(to), {"passed_by": by})

holding(grants) := object.union(catalog, {"grants": {holder: {"exact_on_terms": {"stream:quotes": held}} |
	some grant in grants
	holder := grant.to
	held := [each | some each in grants; each.to == holder]
}})

reads(name, grants) if data.weir.allow with input as request({"name": name}, "read", "stream:quotes") with data.catalog as holding(grants)

passes(name, grants) if data.oxrbac.may_pass with input as request({"name": name}, "read", "stream:quotes") with data.catalog as holding(grants)

test_a_passed_right_holds_while_its_chain_does if {
	reads("c", [outright("user:a"), passed("a", "user:b"), passed("b", "user:c")])
	not reads("c", [passed("a", "user:b"), passed("b", "user:c")])
	not reads("c", [outright("user:a"), passed("b", "user:c")])
}

test_a_ring_keeps_nothing_alive if not reads("a", [passed("a", "user:b"), passed("b", "user:a")])

test_one_of_several_passers_is_enough if reads("c", [outright("user:b"), passed("a", "user:c"), passed("b", "user:c")])

test_only_a_passable_grant_is_a_source if {
	kept := object.remove(outright("user:a"), {"passable"})
	not reads("b", [kept, passed("a", "user:b")])
	not passes("a", [kept])
	passes("a", [outright("user:a")])
}

test_a_passer_may_hold_the_right_through_a_role if {
	reads("b", [outright("role:junior"), passed("trader", "user:b")])
	not reads("b", [outright("role:junior"), passed("demoted", "user:b")])
}

test_a_passed_right_expires_with_its_source if {
	not reads("b", [object.union(outright("user:a"), {"expires": "2001-01-01T00:00:00Z"}), passed("a", "user:b")])
}

test_a_right_may_be_passed_16_times if {
	grants := array.concat([outright("user:u0")], [passed(sprintf("u%d", [i - 1]), sprintf("user:u%d", [i])) | some i in numbers.range(1, 17)])
	reads("u16", grants)
	not reads("u17", grants)
}

test_an_owner_may_pass_unless_granting_is_denied if {
	passes("exchange", [])
	not passes("exchange", []) with data.weir.deny as {"no"}
}
