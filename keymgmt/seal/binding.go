package seal

import (
	"encoding/binary"

	"github.com/weirproxy/weir/internal/record"
)

// A binding is the associated data, which ties an envelope to its place. Its middle is
// the same for all records of a batch, and so is written once.
type binding struct {
	data []byte

	key                 *Key
	partition           int32
	prefixEnd, placeEnd int
}

func (b *binding) set(prefix []byte, key *Key, partition int32, recordKey []byte) {
	if key == b.key && partition == b.partition && len(prefix) == b.prefixEnd {
		copy(b.data, prefix)
	} else {
		data := append(append(b.data[:0], prefix...), key.stream[:]...)
		data = binary.BigEndian.AppendUint32(data, uint32(partition))
		data = append(binary.AppendVarint(data, int64(len(key.label))), key.label...)
		*b = binding{data, key, partition, len(prefix), len(data)}
	}
	b.data = record.AppendBytes(b.data[:b.placeEnd], recordKey)
}

// witness adds what a witness vouches for.
func (b *binding) witness(r *record.Record) {
	b.data = record.AppendBytes(r.Headers.AppendList(b.data), r.Value)
}
