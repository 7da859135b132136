// Package protocol tests the gateway as a Kafka server: its frames, logins, addresses
// and quotas, and what each API tells whom. It has only tests.
package protocol
