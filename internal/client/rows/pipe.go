package rows

import (
	"bytes"
	"context"
	"io"
	"time"
)

// A pipe reads from something that may block for ever, in a way that can be
// timed and interrupted.
type pipe struct {
	ctx    context.Context
	chunks chan chunk
	chunk  // what is left of the latest
}

type chunk struct {
	data []byte
	err  error
}

// newPipe starts reading. Nothing can interrupt a read of standard input, so
// nobody waits for the goroutine: it ends with ctx, once its read returns.
func newPipe(ctx context.Context, in io.Reader) *pipe {
	p := &pipe{ctx: ctx, chunks: make(chan chunk)}
	go func() {
		buffer := make([]byte, 64<<10)
		for {
			n, err := in.Read(buffer)
			select {
			case p.chunks <- chunk{bytes.Clone(buffer[:n]), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return p
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.data) == 0 {
		if p.err != nil {
			return 0, p.err
		}
		select {
		case p.chunk = <-p.chunks:
		case <-p.ctx.Done():
			p.err = context.Cause(p.ctx)
		}
	}
	n := copy(into, p.data)
	p.data = p.data[n:]
	return n, nil
}

// gather waits for input, and appends to head all that follows within headWait.
// The error is what ended the pipe, if anything has.
func (p *pipe) gather(head []byte) ([]byte, error) {
	var timeUp <-chan time.Time
	for p.err == nil && len(head) < headBytes {
		select {
		case next := <-p.chunks:
			head, p.err = append(head, next.data...), next.err
			if timeUp == nil {
				timeUp = time.After(headWait)
			}
		case <-timeUp:
			return head, nil
		case <-p.ctx.Done():
			p.err = context.Cause(p.ctx)
		}
	}
	return head, p.err
}

// interruptible makes the check of a large file end with its context.
type interruptible struct {
	ctx context.Context
	in  io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.in.Read(into)
}

type failing struct{ err error }

func (r failing) Read([]byte) (int, error) { return 0, r.err }
