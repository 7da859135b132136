# Weir's question, as the OPA Kafka authorizer would have put it to
# data.kafka.authz.allow. This folder is loaded only with a bundle that has that rule.
package opa_kafka

# The authorizer's rules allow all that Kafka would have asked them for this right.
allows if {
	askable
	count(operations) > 0
	every operation in operations {
		request := request_for(operation, resource)
		data.kafka.authz.allow == true with input as request
	}
}

# An idempotent producer may instead show that it writes to some topic.
allows if {
	askable
	[input.object.type, input.action] == ["cluster", "insert"]
	request := request_for("WRITE", {"resourceType": "TOPIC", "name": "", "patternType": "PREFIXED"})
	data.kafka.authz.allow == true with input as request
}

askable if {
	not startswith(input.object.name, "__weir_")

	# A pattern is no topic's name, and rules would take its * for a letter.
	not contains(input.object.name, "*")

	# Rules give this name everything, because brokers reach each other under it.
	input.principal.name != "ANONYMOUS"
}

operations := operations_on[input.object.type][input.action]

operations_on := {
	"stream": {
		"discover": {"DESCRIBE"},
		"read": {"READ"},
		"insert": {"WRITE"},
		"update": {"WRITE"},
		"delete": {"WRITE"},
		"create": {"CREATE"},
		"drop": {"DELETE"},
		"purge": {"DELETE"},
		"alter": {"ALTER", "ALTER_CONFIGS"},
	},
	"group": {"discover": {"DESCRIBE"}, "use": {"READ"}, "drop": {"DELETE"}, "alter": {"ALTER_CONFIGS"}},
	"transaction": {"discover": {"DESCRIBE"}, "use": {"WRITE"}},
	"cluster": {"discover": {"DESCRIBE"}, "insert": {"IDEMPOTENT_WRITE"}, "adjust": {"ALTER", "ALTER_CONFIGS"}},
}

resource := {"resourceType": "CLUSTER", "name": "kafka-cluster", "patternType": "LITERAL"} if {
	input.object.type == "cluster"
} else := {
	"resourceType": {"stream": "TOPIC", "group": "GROUP", "transaction": "TRANSACTIONAL_ID"}[input.object.type],
	"name": input.object.name,
	"patternType": "LITERAL",
}

principal := {"principalType": "User", "name": input.principal.name}

security_protocol := "SSL" if input.principal.login == "certificate"

else := "SASL_SSL"

request_for(operation, pattern) := {
	"action": {
		"operation": operation,
		"resourcePattern": object.union(pattern, {"unknown": false}),
		"resourceReferenceCount": 1,
		"logIfAllowed": true,
		"logIfDenied": true,
	},
	"requestContext": {"principal": principal, "listenerName": "WEIR", "securityProtocol": security_protocol},
	# The same, as the authorizer's early releases put it.
	"operation": {"name": camel_case(operation)},
	"resource": {"resourceType": {"name": camel_case(pattern.resourceType)}, "name": pattern.name, "patternType": pattern.patternType},
	"session": {"principal": principal, "sanitizedUser": urlquery.encode(input.principal.name)},
}

camel_case(name) := concat("", [concat("", [substring(word, 0, 1), lower(substring(word, 1, -1))]) | some word in split(name, "_")])
