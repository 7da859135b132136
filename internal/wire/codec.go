package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A Codec is one of Kafka's compression types.
type Codec int8

// The codecs, numbered as in a batch's attributes.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	lz4Writers  = sync.Pool{New: func() any {
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)) // a valid option on a new writer
		return w
	}}
	zstdWriter = sync.OnceValue(func() *zstd.Encoder {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false)) // valid options
		return w
	})
	zstdReader = sync.OnceValue(func() *zstd.Decoder {
		r, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0)) // valid options
		return r
	})
)

var errBomb = errors.New("over the limit")

// Decompress fills dst, which is empty, and gives up as soon as it passes limit.
func (c Codec) Decompress(dst, src []byte, limit int) (out []byte, err error) {
	switch c {
	case Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err = r.Reset(bytes.NewReader(src)); err == nil {
			out, err = readAtMost(dst, r, limit)
		}
	case Snappy:
		out, err = unsnappy(dst, src, limit)
	case LZ4:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(bytes.NewReader(src))
		out, err = readAtMost(dst, r, limit)
	case Zstd:
		out, err = unzstd(dst, src, limit)
	default:
		err = fmt.Errorf("there is no codec %d", c)
	}
	switch {
	case errors.Is(err, errBomb):
		return nil, fmt.Errorf("%w: it decompresses to more than %d bytes", ErrTooLarge, limit)
	case err != nil:
		return nil, fmt.Errorf("%w: it cannot be decompressed: %w", ErrMalformed, err)
	}
	return out, nil
}

func readAtMost(dst []byte, r io.Reader, limit int) ([]byte, error) {
	buf := bytes.NewBuffer(dst)
	n, err := buf.ReadFrom(io.LimitReader(r, int64(limit)+1))
	if n > int64(limit) {
		return nil, errBomb
	}
	return buf.Bytes(), err
}

// unzstd decodes straight into dst, because a streaming decoder would first allocate
// whatever window the frame asks for. Java's frames do not state their size.
func unzstd(dst, src []byte, limit int) ([]byte, error) {
	for room := max(cap(dst), 8*len(src)); ; room *= 4 {
		room = min(room, limit)
		dst = slices.Grow(dst, room)
		out, err := zstdReader().DecodeAll(src, dst[:0:room])
		switch {
		case err == nil && len(out) == 0:
			return dst, nil
		case err == nil && &out[0] == &dst[:1][0]:
			return dst[:len(out)], nil // with its whole capacity, for the next batch
		case !errors.Is(err, zstd.ErrDecoderSizeExceeded):
			return out, err
		case room == limit:
			return nil, errBomb
		}
	}
}

// Java frames snappy blocks in the xerial format; other clients send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

func unsnappy(dst, src []byte, limit int) (_ []byte, err error) {
	if len(src) < xerialHeaderSize || string(src[:len(xerialMagic)]) != xerialMagic {
		return appendSnappyBlock(dst, src, limit)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		dst, err = appendSnappyBlock(dst, src[4:end], limit)
		src = src[end:]
	}
	return dst, err
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > limit-len(dst) {
		return nil, errBomb
	}
	dst = slices.Grow(dst, size)
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}

// Compress fills dst, which is empty. The codec must be one that Decompress accepts.
func (c Codec) Compress(dst, src []byte) []byte {
	switch c {
	case Gzip:
		return compressThrough(&gzipWriters, dst, src)
	case Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src)
	case LZ4:
		return compressThrough(&lz4Writers, dst, src)
	case Zstd:
		return zstdWriter().EncodeAll(src, dst)
	}
	panic(fmt.Sprintf("wire: there is no codec %d", c))
}

func compressThrough(writers *sync.Pool, dst, src []byte) []byte {
	w := writers.Get().(interface {
		io.WriteCloser
		Reset(io.Writer)
	})
	defer writers.Put(w)
	buf := bytes.NewBuffer(dst)
	w.Reset(buf)
	_, _ = w.Write(src) // writing to memory cannot fail
	w.Close()
	return buf.Bytes()
}
