// Package interop tests Weir with programs that know nothing of it: Apache Kafka's
// Java clients and tools, kcat, kafka-go and franz-go.
package interop
