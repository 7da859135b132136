# What the OPA Kafka authorizer's rules allow is permitted, like anything that staff
# permit: a deny, a label, a filter and a mask all still apply.
package weir

import data.opa_kafka

# Altering a stream can switch its protection off, and adjusting the cluster can open
# a way round the gateway. Staff who mean to give those say so in a permit of their own.
permit if {
	not [input.object.type, input.action] in {["stream", "alter"], ["cluster", "adjust"]}
	opa_kafka.allows
}
