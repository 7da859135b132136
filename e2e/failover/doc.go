// Package failover kills replicas and brokers under transactional load.
package failover
