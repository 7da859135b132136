package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// MaxPartitions is the most topics and partitions that one produce request may name.
	MaxPartitions = 100_000
	// MaxItems is the most elements that all the lists of any request may have.
	MaxItems = 2 * MaxPartitions
	// MaxText bounds each string of a request, in bytes. The protocol takes 32,767, but a
	// broker adds to a client's id to make a member's, and must still be able to send that.
	MaxText = 32_000
)

// A RequestHeader begins every request.
type RequestHeader struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
	ClientID      *string
}

func (h RequestHeader) String() string {
	if kmsg.RequestForKey(int16(h.Key)) == nil {
		return fmt.Sprintf("API %d v%d", h.Key, h.Version)
	}
	return fmt.Sprintf("%s v%d", h.Key.Name(), h.Version)
}

// CutRequestHeader parses the start of a frame, up to the header's tagged
// fields: whether it has any depends on a version that may be unknown.
func CutRequestHeader(frame []byte) (h RequestHeader, rest []byte, err error) {
	r := kbin.Reader{Src: frame}
	h = RequestHeader{kmsg.Key(r.Int16()), r.Int16(), r.Int32(), r.NullableString()}
	if !r.Ok() {
		return h, nil, errors.New("the request ends inside its header")
	}
	return h, r.Src, nil
}

// ParseRequest parses the rest of a frame. The request's byte slices point into it.
func ParseRequest(h RequestHeader, rest []byte) (kmsg.Request, error) {
	req := kmsg.RequestForKey(int16(h.Key))
	if req == nil || h.Version < 0 || h.Version > req.MaxVersion() {
		return nil, fmt.Errorf("%s is not known", h)
	}
	req.SetVersion(h.Version)
	r := kbin.Reader{Src: rest}
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if h.Key == kmsg.Produce && namesTooMuch(r, h.Version) {
		return nil, fmt.Errorf("%s names more than %d topics and partitions", h, MaxPartitions)
	}
	if !r.Ok() || req.ReadFrom(r.Src) != nil {
		return nil, fmt.Errorf("%s is malformed", h)
	}
	size := tidy(req)
	if h.ClientID != nil {
		size.longestText = max(size.longestText, len(*h.ClientID))
	}
	switch {
	case size.items > MaxItems:
		return nil, fmt.Errorf("%s lists %d items, and the limit is %d", h, size.items, MaxItems)
	case size.longestText > MaxText:
		return nil, fmt.Errorf("%s has a name or other text of %d bytes, and the limit is %d", h, size.longestText, MaxText)
	}
	return req, nil
}

// namesTooMuch counts a produce request's entries before kmsg allocates them. An
// entry takes thirty times more room parsed than sent, and only this request may be large.
func namesTooMuch(r kbin.Reader, version int16) bool {
	str, list, blob, tags := func() { r.UnsafeNullableString() }, r.ArrayLen, r.NullableBytes, func() {}
	if version >= 9 {
		str, list, blob = func() { r.UnsafeCompactNullableString() }, r.CompactArrayLen, r.CompactNullableBytes
		tags = func() { kmsg.SkipTags(&r) }
	}
	if version >= 3 {
		str()
	}
	r.Span(6) // acks and timeout
	topics := int(list())
	named := topics
	for ; topics > 0 && named <= MaxPartitions; topics-- {
		if version >= 13 {
			r.Uuid()
		} else {
			str()
		}
		partitions := max(int(list()), 0)
		for named += partitions; partitions > 0 && named <= MaxPartitions; partitions-- {
			r.Int32()
			blob()
			tags()
		}
		tags()
	}
	return named > MaxPartitions
}

// AppendRequest appends a request's frame, with its length in front. Like kmsg, it returns
// nil if a field is too long for the protocol.
func AppendRequest(dst []byte, correlationID int32, clientID *string, req kmsg.Request) []byte {
	if clientID != nil && len(*clientID) > math.MaxInt16 {
		return nil
	}
	start := len(dst)
	dst = kbin.AppendInt16(kbin.AppendInt16(append(dst, 0, 0, 0, 0), req.Key()), req.GetVersion())
	dst = kbin.AppendNullableString(kbin.AppendInt32(dst, correlationID), clientID)
	if req.IsFlexible() {
		dst = append(dst, 0)
	}
	return putLength(req.AppendTo(dst), start)
}

// AppendResponse appends a response's frame, likewise.
func AppendResponse(dst []byte, correlationID int32, resp kmsg.Response) []byte {
	start := len(dst)
	dst = kbin.AppendInt32(append(dst, 0, 0, 0, 0), correlationID)
	if hasHeaderTags(resp) {
		dst = append(dst, 0)
	}
	return putLength(resp.AppendTo(dst), start)
}

// ParseResponse parses a frame as the answer to req. The response's byte slices point into it.
func ParseResponse(frame []byte, correlationID int32, req kmsg.Request) (kmsg.Response, error) {
	resp := req.ResponseKind()
	r := kbin.Reader{Src: frame}
	if got := r.Int32(); got != correlationID {
		return nil, fmt.Errorf("the answer to request %d came when that to %d was due", got, correlationID)
	}
	if hasHeaderTags(resp) {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || resp.ReadFrom(r.Src) != nil {
		return nil, fmt.Errorf("the answer to %s v%d is malformed", kmsg.NameForKey(req.Key()), req.GetVersion())
	}
	if resp.IsFlexible() {
		tidy(resp)
	}
	return resp, nil
}

// A client must read ApiVersions' header before it knows the version, so that one is never flexible.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && resp.Key() != int16(kmsg.ApiVersions)
}

func putLength(b []byte, start int) []byte {
	if b != nil {
		binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	}
	return b
}
