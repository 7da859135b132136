// Package e2e tests a whole Weir as its users meet it. The tests run on the embedded
// broker, and on Apache Kafka when WEIR_TEST_BROKERS names one.
package e2e
