# A session with a scope may use only those of its rights that the scope lists.
package oxrbac

in_scope if {
	count(object.get(input.principal, "scope", [])) == 0
	object.get(input.principal, "login", "") != "weir-token"
}

in_scope if {
	some permit in input.principal.scope
	input.action in {permit.right, "discover"}
	some name in names_of(target)
	matches(concat(":", [permit.object.type, permit.object.name]), name)
}
