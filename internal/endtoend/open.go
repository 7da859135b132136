package endtoend

import (
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const maxRemembered = 1 << 12 // sessions, and keys

// An Opener verifies records for a subscriber, and opens those of its streams. It is safe for concurrent use.
type Opener struct {
	config  Config
	sources map[string][]run.PublicKey
	private []*ecdh.PrivateKey

	mu       sync.Mutex
	verifier run.ProofVerifier
	sessions map[string]*run.Session // by header
	keys     map[string]*seal.Key    // by what was unwrapped, and for what
}

// NewOpener reads the config's keys.
func NewOpener(c Config) (_ *Opener, err error) {
	switch {
	case c.Sources == "":
		return nil, errors.New("a subscriber needs a folder of the sources' public keys, or it could not tell their records from the gateway's")
	case c.Key == "" && len(c.Streams) > 0:
		return nil, errors.New("a subscriber needs a key of its own to open streams that are sealed end to end\n" + keyHint)
	}
	o := &Opener{config: c, sessions: map[string]*run.Session{}, keys: map[string]*seal.Key{}}
	if o.sources, err = readSources(c.Sources); err == nil && c.Key != "" {
		o.private, err = readPrivate(c.Key)
	}
	return o, err
}

// Seals reports whether a topic is sealed end to end. For a nil Opener none is.
func (o *Opener) Seals(topic string) bool { return o != nil && o.config.Seals(topic) }

// Signed is what a source's signature says of a record.
type Signed struct {
	Source, Op, Label string
	Time              time.Time
	// Session and Number name the record for good, in its partition if the signer signs batches.
	Session string
	Number  uint64
}

// Open verifies r, and makes it what its source wrote: in the clear, and with weir-source
// and weir-op by the source's word in place of all of the gateway's headers.
func (o *Opener) Open(topic string, partition int32, r *record.Record) (Signed, error) {
	var header, wrapped []byte
	for name, value := range r.Headers.All() {
		switch string(name) {
		case HeaderProof:
			header = value
		case HeaderKey:
			wrapped = value
		}
	}
	if header == nil {
		return Signed{}, errors.New("it has no proof\nhint: its source must have signed it, and the consumer must read the stream whole, with a client id that begins with " + ClientID)
	}
	proof, err := parseProof(header)
	if err != nil {
		return Signed{}, err
	}
	opened := *r
	opened.Headers = record.Headers{}
	opened.Headers.AddApplication(r.Headers)

	o.mu.Lock()
	defer o.mu.Unlock()
	signed, err := o.verify(topic, partition, opened, &proof)
	if err == nil && o.Seals(topic) {
		err = o.unseal(topic, &opened, wrapped)
	}
	if err != nil {
		return Signed{}, err
	}
	opened.Headers.Add(record.HeaderSource, []byte(signed.Source))
	if opened.Headers.Add(record.HeaderOp, proof.Op.Name()); signed.Label != "" {
		opened.Headers.Add(record.HeaderLabel, proof.Label)
	}
	*r = opened
	return signed, nil
}

func (o *Opener) verify(topic string, partition int32, r record.Record, proof *Proof) (Signed, error) {
	session, err := o.session(proof.Session)
	if err != nil {
		return Signed{}, err
	}
	r.Headers.Encoded = slices.Clip(r.Headers.Encoded)
	r.Headers.Add(record.HeaderOp, proof.Op.Name())
	r.Headers.Add(record.HeaderLabel, proof.Label)
	signed, index, err := o.verifier.Verify(session, topic, &r, proof.Alone)
	switch {
	case err != nil:
		return Signed{}, err
	case signed.Bound && signed.Place.Partition != partition:
		return Signed{}, errors.New("it was signed for another partition")
	}
	return Signed{session.Source, string(proof.Op.Name()), string(proof.Label), time.UnixMilli(signed.Signed), session.ID.String(), signed.First + uint64(index)}, nil
}

func (o *Opener) session(header []byte) (*run.Session, error) {
	if session := o.sessions[string(header)]; session != nil {
		return session, nil
	}
	session, err := run.ParseSession(header)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(o.sources[session.Source], func(key run.PublicKey) bool { return session.Verify(key) == nil }) {
		return nil, fmt.Errorf("it is signed as %.64q, and not by a key that %s holds for that source", session.Source, o.config.Sources)
	}
	remember(o.sessions, string(header), session)
	return session, nil
}

func remember[V any](known map[string]V, key string, value V) {
	if len(known) >= maxRemembered {
		clear(known)
	}
	known[key] = value
}

// unseal needs no signature on the wrapped key: the source signed the envelope, which no other key opens.
func (o *Opener) unseal(topic string, r *record.Record, wrapped []byte) error {
	envelope, ok := Envelope(r)
	if !ok {
		return errors.New("its source did not seal it end to end")
	}
	key, err := o.unwrap(wrappingInfo(topic, envelope.Key), envelope.Key, wrapped)
	if err != nil {
		return err
	}
	plaintext, err := key.OpenEntry(binding(topic, r), &envelope)
	if err != nil {
		return err
	}
	count, n := binary.Varint(plaintext)
	encoded, value, ok := record.CutBytes(plaintext[max(n, 0):])
	secret := record.Headers{Count: int(count), Encoded: encoded}
	if n <= 0 || !ok || !secret.Valid() {
		return errors.New("what its source sealed is malformed")
	}
	r.Headers = record.Headers{}
	if r.Headers.AddApplication(secret); r.Value != nil {
		r.Value = value
	}
	return nil
}

func (o *Opener) unwrap(info []byte, id seal.KeyID, wrapped []byte) (*seal.Key, error) {
	name := string(info) + "\x00" + string(wrapped)
	if key := o.keys[name]; key != nil {
		return key, nil
	}
	for _, own := range o.private {
		private, err := hpke.NewDHKEMPrivateKey(own)
		if err != nil {
			return nil, err
		}
		if secret, err := hpke.Open(private, kdf, aead, info, wrapped); err == nil && len(secret) == seal.KeySize {
			key := seal.NewKey(id, record.ID{}, "", [seal.KeySize]byte(secret))
			remember(o.keys, name, key)
			return key, nil
		}
	}
	return nil, fmt.Errorf("its key is not wrapped for %s\nhint: give its source this key's public half, and keep earlier keys in the same file", o.config.Key)
}
