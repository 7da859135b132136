package client

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxResponseBytes limits a produce response that is read for its reasons.
const maxResponseBytes = 1 << 20

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// reasons keeps why the gateway refused a write. It says so in the produce
// response's ErrorMessage, which kgo drops and offers no hook for, so this
// listens in on kgo's connections.
type reasons struct {
	mu     sync.Mutex
	byCode map[int16]string // the first for each code, since later refusals follow from it
	latest string
}

// of returns the reason that came with err's code or, if it has none, the latest.
func (r *reasons) of(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return r.byCode[code.Code]
	}
	return r.latest
}

// forget drops the reasons for refusals that a retry overcame.
func (r *reasons) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byCode, r.latest = nil, ""
}

func (r *reasons) listen(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &overheard{Conn: conn, reasons: r}, nil
	}
}

// hear takes the reasons from a produce response, less its size and correlation id.
func (r *reasons) hear(version int16, body []byte) {
	response := kmsg.ProduceResponse{Version: version}
	reader := kbin.Reader{Src: body}
	if response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if response.ReadFrom(reader.Src) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 || partition.ErrorMessage == nil || r.byCode[partition.ErrorCode] != "" {
				continue
			}
			if r.byCode == nil {
				r.byCode = map[int16]string{}
			}
			r.byCode[partition.ErrorCode], r.latest = *partition.ErrorMessage, *partition.ErrorMessage
		}
	}
}

// overheard is a connection whose produce responses are passed to reasons.
type overheard struct {
	net.Conn
	reasons  *reasons
	versions sync.Map // of the produce requests in flight, by correlation id

	response []byte // so far, from its size on
	skip     int    // bytes left of a response that is too large to keep
}

// Write relies on kgo writing each request whole.
func (c *overheard) Write(request []byte) (int, error) {
	header := kbin.Reader{Src: request}
	_, key, version, id := header.Int32(), header.Int16(), header.Int16(), header.Uint32()
	if header.Ok() && kmsg.Key(key) == kmsg.Produce {
		c.versions.Store(id, version)
	}
	return c.Conn.Write(request)
}

func (c *overheard) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	for c.response = append(c.response, into[:n]...); ; {
		skipped := min(c.skip, len(c.response))
		c.response, c.skip = c.response[skipped:], c.skip-skipped
		if len(c.response) < 8 {
			return n, err
		}
		size := 4 + int(min(binary.BigEndian.Uint32(c.response), 1<<30))
		if size >= 8 && size <= maxResponseBytes {
			if len(c.response) < size {
				return n, err
			}
			if version, ok := c.versions.LoadAndDelete(binary.BigEndian.Uint32(c.response[4:])); ok {
				c.reasons.hear(version.(int16), c.response[8:size])
			}
		}
		c.skip = size
	}
}
