# An idempotent producer first asks the cluster for an id, which is "insert" on the
# cluster. As in Kafka, whoever may write to some stream may have one, even before
# that stream exists.
package oxrbac

asks_for_producer_id if {
	input.action == "insert"
	input.object.type == "cluster"
}

entitled if {
	asks_for_producer_id
	writes_somewhere
}

in_scope if {
	asks_for_producer_id
	some permit in input.principal.scope
	permit.object.type == "stream"
	permit.right in write_rights
}

write_rights := {"insert", "update", "delete", "create"}

writes_somewhere if {
	some holder in session_standing.holders
	some table in ["exact", "patterns"]
	some object, held in data.catalog.grants[holder][table]
	startswith(object, "stream:")
	some right in held
	right in write_rights
}

writes_somewhere if {
	some holder in session_standing.holders
	some table in ["exact_on_terms", "patterns_on_terms"]
	some grants in data.catalog.grants[holder][table]
	some grant in grants
	is_to_write(grant)
}

writes_somewhere if {
	some grant in session_standing.bundle_grants
	is_to_write(grant)
}

is_to_write(grant) if {
	startswith(grant.object, "stream:")
	grant.right in write_rights
	not expired(grant)
}
