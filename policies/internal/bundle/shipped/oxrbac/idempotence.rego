# An idempotent producer first asks the cluster for an id, which is "insert" on the
# cluster. As in Kafka, whoever may write to some stream may have one, even before
# that stream exists.
package oxrbac

entitled if {
	input.action == "insert"
	input.object.type == "cluster"
	writes_somewhere
}

write_rights := {"insert", "update", "delete", "create"}

writes_somewhere if {
	some holder in holders
	some granted in data.catalog.grants[holder]
	some object, held in granted
	startswith(object, "stream:")
	some right in held
	right in write_rights
}

writes_somewhere if {
	some grant in bundle_grants
	startswith(grant.object, "stream:")
	some right in grant.rights
	right in write_rights
}
