package run

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
)

var errMalformedProof = errors.New("its proof is malformed")

// StandsAlone reports whether a stored proof needs none of its record's neighbours.
func StandsAlone(proof []byte) bool { return len(proof) > 0 && proof[0] == proofAlone }

// A ProofVerifier checks proofs that stand alone. Its zero value is ready. It is not
// safe for concurrent use.
type ProofVerifier struct {
	tree tree
	// The records of one run come to the same signature, which is checked once.
	claim, verified []byte
}

// Verify checks that a session, itself verified, signed this record for this topic. It
// returns the record's run, and its index there.
func (v *ProofVerifier) Verify(s *Session, topic string, rec *record.Record, proof []byte) (r Run, index uint32, err error) {
	if !StandsAlone(proof) {
		return r, 0, errMalformedProof
	}
	var salt []byte
	in := cryptobyte.String(proof[1:])
	if r.cutSigned(&in) != nil || !in.ReadUint32(&index) || index >= r.Count || !in.ReadBytes(&salt, saltSize) {
		return r, 0, errMalformedProof
	}
	switch {
	case r.Session != s.ID:
		return r, 0, errors.New("its run belongs to another session than its session header")
	case !s.covers(r.Signed):
		return r, 0, errors.New("it was signed outside its session's validity")
	}
	if v.tree.hash == nil {
		v.tree.hash = sha256.New()
	}
	var root digest
	if err := v.tree.hashLeaf(&root, salt, rec); err != nil {
		return r, 0, err
	}
	if !climb(&root, uint64(index), uint64(r.Count), in) {
		return r, 0, errMalformedProof
	}
	v.claim = r.appendMessage(append(append(v.claim[:0], s.runKey[:]...), r.signature[:]...), topic, &root)
	if !bytes.Equal(v.claim, v.verified) && !ed25519.Verify(s.runKey[:], v.claim[len(s.runKey)+len(r.signature):], r.signature[:]) {
		return r, 0, errors.New("its signature does not match its record and topic")
	}
	v.claim, v.verified = v.verified, v.claim
	return r, index, nil
}

// climb turns a leaf into the root, and reports whether path was exactly what that takes.
func climb(node *digest, index, width uint64, path cryptobyte.String) bool {
	for ; width > 1; index, width = index/2, (width+1)/2 {
		var sibling digest
		switch {
		case index^1 >= width: // an odd node moves up as it is
		case !path.CopyBytes(sibling[:]):
			return false
		case index%2 == 0:
			*node = hashNode(node, &sibling)
		default:
			*node = hashNode(&sibling, node)
		}
	}
	return path.Empty()
}
