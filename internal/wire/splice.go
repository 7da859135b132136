package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// spliceFrom is the size from which batches are worth a part of their own.
const spliceFrom = 4 << 10

// standIn takes the place of batches while kmsg encodes a message. It is random and is
// never sent, so nothing else in the message can look like it.
var standIn = []byte(rand.Text())

// A Frame is a message with its length in front, in parts. Large record batches are parts
// of their own, and stay where they are: copying them would cost as much as their checksum.
type Frame struct {
	Parts net.Buffers
	// Buffer is borrowed, and holds the other parts.
	Buffer []byte
}

// RequestFrame frames a request, which points to the same bytes afterwards.
func RequestFrame(correlationID int32, clientID *string, req kmsg.Request) (Frame, error) {
	var s splicer
	if produce, ok := req.(*kmsg.ProduceRequest); ok {
		for _, t := range produce.Topics {
			each(t.Partitions, func(p *kmsg.ProduceRequestTopicPartition) { s.takeOut(&p.Records) })
		}
	}
	return s.splice(AppendRequest(Borrow(s.room()), correlationID, clientID, req), req)
}

// ResponseFrame frames a response, likewise.
func ResponseFrame(correlationID int32, resp kmsg.Response) (Frame, error) {
	var s splicer
	if fetch, ok := resp.(*kmsg.FetchResponse); ok {
		for _, t := range fetch.Topics {
			each(t.Partitions, func(p *kmsg.FetchResponseTopicPartition) { s.takeOut(&p.RecordBatches) })
		}
	}
	return s.splice(AppendResponse(Borrow(s.room()), correlationID, resp), resp)
}

// A message is a request or a response.
type message interface {
	Key() int16
	GetVersion() int16
	IsFlexible() bool
}

type splicer struct {
	taken []taken
	left  int // about how many bytes remain to be encoded
}

type taken struct {
	field   *[]byte
	batches []byte
}

func (s *splicer) takeOut(field *[]byte) {
	if len(*field) >= spliceFrom {
		s.taken = append(s.taken, taken{field, *field})
		*field = standIn
	}
	s.left += len(*field) + 64
}

func (s *splicer) room() int { return s.left + 512 }

// splice cuts encoded at each stand-in, and writes the true length over the stand-in's.
func (s *splicer) splice(encoded []byte, m message) (Frame, error) {
	for _, t := range s.taken {
		*t.field = t.batches
	}
	if encoded == nil {
		return Frame{}, fmt.Errorf("%s v%d cannot be sent, since a field of it is too long for the protocol", kmsg.NameForKey(m.Key()), m.GetVersion())
	}
	f := Frame{Parts: make(net.Buffers, 0, 2*len(s.taken)+1), Buffer: encoded}
	size, rest := -4, encoded
	for _, t := range s.taken {
		at := bytes.Index(rest, standIn)
		var before []byte
		if m.IsFlexible() {
			before = binary.AppendUvarint(rest[:at-1], uint64(len(t.batches))+1)
		} else {
			before = binary.BigEndian.AppendUint32(rest[:at-4], uint32(len(t.batches)))
		}
		f.Parts, size, rest = append(f.Parts, before, t.batches), size+len(before)+len(t.batches), rest[at+len(standIn):]
	}
	if len(rest) > 0 {
		f.Parts = append(f.Parts, rest)
	}
	binary.BigEndian.PutUint32(encoded, uint32(size+len(rest)))
	return f, nil
}
