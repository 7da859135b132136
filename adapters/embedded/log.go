package embedded

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/weirproxy/weir/internal/record"
)

// NewLog returns an empty log that lives in memory and is never compacted.
func NewLog() record.Log { return &memoryLog{grown: make(chan struct{})} }

type memoryLog struct {
	mu      sync.Mutex
	entries []record.Entry
	grown   chan struct{} // closed and replaced by every append
}

func (l *memoryLog) Append(ctx context.Context, key, value []byte) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	offset := int64(len(l.entries))
	l.entries = append(l.entries, record.Entry{Offset: offset, Key: bytes.Clone(key), Value: bytes.Clone(value)})
	close(l.grown)
	l.grown = make(chan struct{})
	return offset, nil
}

func (l *memoryLog) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	if err := ctx.Err(); err != nil {
		return from, err
	}
	entries, _ := l.now()
	if from < 0 || from > int64(len(entries)) {
		return from, fmt.Errorf("cannot read from offset %d: the log ends at %d", from, len(entries))
	}
	for _, e := range entries[from:] {
		e.Key, e.Value = bytes.Clone(e.Key), bytes.Clone(e.Value)
		if err := visit(e); err != nil {
			return e.Offset, err
		}
	}
	return int64(len(entries)), nil
}

func (l *memoryLog) Wait(ctx context.Context, offset int64) error {
	for {
		entries, grown := l.now()
		if int64(len(entries)) > offset {
			return nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *memoryLog) now() ([]record.Entry, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries, l.grown
}
