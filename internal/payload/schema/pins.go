package schema

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/weirproxy/weir/internal/record"
)

// An entry of the log is pinVersion, a nonce, and a sealed pin in JSON.
const pinVersion = 1

// A pin holds the whole schema, so that it can be used while the registry is down.
type pin struct {
	Generation int    `json:"generation"`
	ID         uint32 `json:"id"`
	source
}

// pins is the log of pins, as far as it has been read. Of two for one id, the first counts.
type pins struct {
	log        record.Log
	aead       cipher.AEAD
	generation int
	events     record.Sink

	reading chan struct{} // held while next is in use
	next    int64

	mu    sync.Mutex
	byID  map[uint32]*source
	bytes int
}

func openPins(ctx context.Context, log record.Log, secret []byte, generation int, events record.Sink) (*pins, error) {
	aead, err := chacha20poly1305.NewX(secret)
	if err != nil {
		return nil, err
	}
	p := &pins{log: log, aead: aead, generation: generation, events: events, reading: make(chan struct{}, 1), byID: map[uint32]*source{}}
	return p, p.catchUp(ctx)
}

// get returns nil if the id had no pin when the call began.
func (p *pins) get(ctx context.Context, id uint32) (*source, error) {
	if found, _ := p.held(id); found != nil {
		return found, nil
	}
	err := p.catchUp(ctx)
	found, _ := p.held(id)
	return found, err
}

func (p *pins) held(id uint32) (found *source, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id], p.bytes
}

// put returns the pin that won, which may be another replica's.
func (p *pins) put(ctx context.Context, id uint32, s *source) (*source, error) {
	if _, bytes := p.held(id); bytes > maxPinnedBytes {
		return nil, fmt.Errorf("the pinned schemas have reached the limit of %d MiB\nhint: raising schemas.generation starts afresh", maxPinnedBytes>>20)
	}
	if _, err := p.log.Append(ctx, nil, p.seal(pin{p.generation, id, *s})); err != nil {
		return nil, fmt.Errorf("cannot pin it: %w", err)
	}
	won, err := p.get(ctx, id)
	if won == nil && err == nil {
		err = errors.New("its pin was written, and is not in the log")
	}
	return won, err
}

func (p *pins) seal(pinned pin) []byte {
	text, _ := json.Marshal(pinned) // plain data cannot fail
	head := make([]byte, 1+p.aead.NonceSize())
	head[0] = pinVersion
	rand.Read(head[1:])
	return p.aead.Seal(head, head[1:], text, []byte{pinVersion})
}

func (p *pins) open(entry []byte) (opened pin, ok bool) {
	body := 1 + p.aead.NonceSize()
	if len(entry) < body || entry[0] != pinVersion {
		return pin{}, false
	}
	text, err := p.aead.Open(nil, entry[1:body], entry[body:], entry[:1])
	ok = err == nil && json.Unmarshal(text, &opened) == nil
	return opened, ok
}

func (p *pins) catchUp(ctx context.Context) error {
	select {
	case p.reading <- struct{}{}:
		defer func() { <-p.reading }()
	case <-ctx.Done():
		return fmt.Errorf("cannot read the pinned schemas: %w", ctx.Err())
	}
	next, err := p.log.Read(ctx, p.next, func(e record.Entry) error {
		p.next = e.Offset + 1
		p.take(e)
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot read the pinned schemas: %w", err)
	}
	p.next = next
	return nil
}

func (p *pins) take(e record.Entry) {
	opened, ok := p.open(e.Value)
	if !ok {
		p.events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("entry %d of the schemas' log is not a pin of this installation", e.Offset)})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if opened.Generation == p.generation && p.byID[opened.ID] == nil {
		p.byID[opened.ID] = &opened.source
		p.bytes += len(e.Value)
	}
}
