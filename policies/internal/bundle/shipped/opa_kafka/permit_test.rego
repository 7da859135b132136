package opa_kafka_test

import data.weir

test_rules_that_allow_everything_permit_use_but_not_administration if {
	weir.permit with input as asks("purge", "stream", "orders") with data.kafka.authz.allow as true
	not weir.permit with input as asks("alter", "stream", "orders") with data.kafka.authz.allow as true
	not weir.permit with input as asks("adjust", "cluster", "kafka") with data.kafka.authz.allow as true
}
