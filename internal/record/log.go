package record

import "context"

// A Log is an append-only sequence shared by all replicas: one partition of a
// Kafka topic, or memory. Whoever runs the broker can write to it, so readers
// verify what they read. Its methods may be called concurrently.
type Log interface {
	// Append returns once the entry is durable. After an error the entry may or
	// may not be in the log.
	Append(ctx context.Context, key, value []byte) (offset int64, err error)

	// Read visits, in order, the entries from an offset to at least where the
	// log ended when the call began, and returns the offset to go on from. It
	// stops at visit's first error. The entry's bytes are the visitor's to keep.
	Read(ctx context.Context, from int64, visit func(Entry) error) (next int64, err error)

	// Wait returns once the log reaches past offset.
	Wait(ctx context.Context, offset int64) error
}

// An Entry is one element of a Log.
type Entry struct {
	Offset     int64
	Key, Value []byte
}
