package opa_kafka_test

import data.opa_kafka

asks(action, type, name) := {"principal": {"name": "ann"}, "action": action, "object": {"type": type, "name": name}}

test_a_request_has_the_authorizers_form if {
	request := opa_kafka.request_for("WRITE", opa_kafka.resource) with input as asks("use", "transaction", "t1")
	request.action.operation == "WRITE"
	request.action.resourcePattern == {"resourceType": "TRANSACTIONAL_ID", "name": "t1", "patternType": "LITERAL", "unknown": false}
	request.requestContext.principal == {"principalType": "User", "name": "ann"}
	request.operation.name == "Write"
	request.resource.resourceType.name == "TransactionalId"
}

test_only_what_kafka_knows_is_asked if {
	opa_kafka.allows with input as asks("read", "stream", "orders") with data.kafka.authz.allow as true
	not opa_kafka.allows with input as asks("grant", "stream", "orders") with data.kafka.authz.allow as true
	not opa_kafka.allows with input as asks("discover", "user", "bob") with data.kafka.authz.allow as true
	not opa_kafka.allows with input as asks("read", "stream", "__weir_keys") with data.kafka.authz.allow as true
}
