# A session with a scope may use only those of its rights that the scope lists.
package oxrbac

in_scope if count(object.get(input.principal, "scope", [])) == 0

in_scope if {
	some permit in input.principal.scope
	input.action in {permit.right, "discover"}
	permit.object.type == input.object.type
	matches(permit.object.name, input.object.name)
}
