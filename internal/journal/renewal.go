package journal

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	leaseMagic   = "WLSE"
	leaseVersion = 1

	kindHeld     = 1
	kindReleased = 2
)

// A renewal is an entry of the lease log. A release is the last renewal of a run,
// and not a Kafka tombstone, which anyone could write.
type renewal struct {
	replica  string
	holder   record.ID // one run of the replica
	sequence uint64    // from 1, within the run
	ttl      time.Duration
	settled  uint64
	released bool
}

func (r renewal) encode(mac leaseMAC) []byte {
	kind := byte(kindHeld)
	if r.released {
		kind = kindReleased
	}
	b := cryptobyte.NewBuilder(append([]byte(leaseMagic), leaseVersion, kind))
	b.AddBytes(r.holder[:])
	b.AddUint64(r.sequence)
	b.AddUint32(uint32(r.ttl.Milliseconds()))
	b.AddUint64(r.settled)
	b.AddUint8LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(r.replica)) })
	signed := b.BytesOrPanic() // Acquire has checked the name's length
	return append(signed, mac(signed)...)
}

// parseRenewal reads what verify returned.
func parseRenewal(s cryptobyte.String) (renewal, error) {
	var (
		r             renewal
		version, kind uint8
		ttl           uint32
		replica       cryptobyte.String
	)
	ok := s.ReadUint8(&version) && version == leaseVersion &&
		s.ReadUint8(&kind) && (kind == kindHeld || kind == kindReleased) &&
		s.CopyBytes(r.holder[:]) && s.ReadUint64(&r.sequence) && s.ReadUint32(&ttl) && s.ReadUint64(&r.settled) &&
		s.ReadUint8LengthPrefixed(&replica) && s.Empty()
	if !ok {
		return renewal{}, errNewer
	}
	r.replica, r.ttl, r.released = string(replica), time.Duration(ttl)*time.Millisecond, kind == kindReleased
	return r, nil
}

// A leaseMAC authenticates renewals. They are too frequent for the gateway's signature.
type leaseMAC func(message []byte) []byte

func newLeaseMAC(keys *keymgmt.Keyring) leaseMAC {
	secret := keys.Secret("lease")
	return func(message []byte) []byte {
		mac := hmac.New(sha256.New, secret)
		mac.Write(message)
		return mac.Sum(nil)
	}
}

// verify returns what lies between an entry's magic and its tag.
func (mac leaseMAC) verify(value []byte) (body []byte, ok bool) {
	end := len(value) - sha256.Size
	if end < 0 || !hmac.Equal(mac(value[:end]), value[end:]) {
		return nil, false
	}
	return bytes.CutPrefix(value[:end], []byte(leaseMagic))
}
