package kafka.authz

default allow = false

allow {
	input.action.operation == "WRITE"
	re_match("^logs[.]", input.action.resourcePattern.name)
}
