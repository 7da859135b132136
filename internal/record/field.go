package record

// Kafka's records are made of zigzag varints and fields of bytes. Every record passes
// through these functions several times, so they are kept small enough to be inlined.

// malformed is the value of a varint that is cut short or too long. No length can be that.
const malformed = -2

// Varint reads the zigzag varint at src[at], and returns where the next field begins. For
// one that is malformed that lies past the end of src, so every later read fails too.
func Varint(src []byte, at int) (value int64, next int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(src)) && shift < 64; shift += 7 {
		b := src[at]
		at++
		u |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return malformed, len(src) + 1
}

// Field returns the bytes at src[at] whose length Varint has just read, or nil for null. It
// fails as Varint does.
func Field(src []byte, length int64, at int) (field []byte, next int) {
	if end := at + int(length); length >= 0 && length <= int64(len(src)-at) {
		return src[at:end:end], end
	} else if length == -1 {
		return nil, at
	}
	return nil, len(src) + 1
}

// AppendVarint appends a zigzag varint.
func AppendVarint(dst []byte, value int64) []byte {
	u := uint64(value<<1 ^ value>>63)
	for ; u >= 0x80; u >>= 7 {
		dst = append(dst, byte(u)|0x80)
	}
	return append(dst, byte(u))
}

// AppendBytes appends b as Kafka writes a record's key or value: a zigzag
// varint length, which is -1 for null, and then the bytes.
func AppendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 1)
	}
	return append(AppendVarint(dst, int64(len(b))), b...)
}

// CutBytes undoes AppendBytes. When src is malformed, rest is empty, so a
// caller that cuts several fields need check only the last.
func CutBytes(src []byte) (b, rest []byte, ok bool) {
	length, at := Varint(src, 0)
	if b, at = Field(src, length, at); at > len(src) {
		return nil, nil, false
	}
	return b, src[at:], true
}
