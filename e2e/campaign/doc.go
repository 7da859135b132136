// Package campaign puts two replicas, Apache Kafka and Vault through faults that a seed chooses, records
// all that the clients do and see, and checks that history. docs/campaign.md is the manual.
package campaign
