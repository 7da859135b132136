package run

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

// The forms in which a record keeps its share of a signature.
const (
	proofLeads   = 1 // the run header; the run's other records follow
	proofFollows = 2 // nothing more
	proofAlone   = 3 // the signed statement, and the record's own salt and path
)

// AppendProof appends what record i of the run last verified must store, so that
// the signature can be checked again later. With alone, it needs none of its
// neighbours, which compaction may remove.
func (v *Verifier) AppendProof(dst []byte, r *Run, i int, alone bool) []byte {
	switch {
	case alone:
		dst = binary.BigEndian.AppendUint32(r.appendSigned(append(dst, proofAlone)), uint32(i))
		return v.tree.appendPath(append(dst, v.tree.salt(i)...), i)
	case i == 0:
		return r.appendHeader(append(dst, proofLeads))
	}
	return append(dst, proofFollows)
}

// ParseProof reads the run out of a stored proof, and returns the record's index in
// it. It reports false for a proof that does not name its run.
func (r *Run) ParseProof(proof []byte) (index int, ok bool) {
	var (
		form uint8
		i    uint32
	)
	in := cryptobyte.String(proof)
	in.ReadUint8(&form)
	switch form {
	case proofLeads:
		return 0, r.Parse(in) == nil
	case proofAlone:
		ok = r.cutSigned(&in) == nil && in.ReadUint32(&i) && i < r.Count
	}
	return int(i), ok
}
