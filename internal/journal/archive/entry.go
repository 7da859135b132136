package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	purpose = "bundles" // of the keys that seal entries

	magic          = "WBUN"
	version        = 1
	kindPart       = 1
	kindActivation = 2

	headerSize = len(magic) + 2 + len(record.ID{}) + 4
	// partSize keeps an entry well within Kafka's default message limit.
	partSize = 512 << 10
)

var (
	errForged = errors.New("it was not sealed by a gateway")
	errNewer  = errors.New("the bundle archive was written by a later release, in a form that this one does not know\nhint: upgrade Weir")
)

// A header stands before the envelope, which is bound to it.
type header struct {
	kind    byte
	tarball record.ID
	index   uint32
}

// An entry is as the log gave it, and not yet trusted.
type entry struct {
	header
	version  byte
	bound    []byte
	envelope seal.Envelope
}

func (a *Archive) append(ctx context.Context, h header, plaintext []byte) error {
	key, err := a.keys.PurposeKey(ctx, purpose)
	if err != nil {
		return err
	}
	bound := binary.BigEndian.AppendUint32(slices.Concat([]byte(magic), []byte{version, h.kind}, h.tarball[:]), h.index)
	_, err = a.log.Append(ctx, nil, slices.Concat(bound, key.SealEntry(bound, plaintext)))
	return err
}

func (a *Archive) appendActivation(ctx context.Context, activation Activation) error {
	plaintext, err := json.Marshal(activation)
	if err != nil {
		return err
	}
	return a.append(ctx, header{kindActivation, activation.Tarball, 0}, plaintext)
}

func parseEntry(value []byte) (*entry, bool) {
	rest, ok := bytes.CutPrefix(value, []byte(magic))
	if !ok || len(value) < headerSize {
		return nil, false
	}
	e := &entry{version: rest[0], header: header{rest[1], record.ID(rest[2:]), binary.BigEndian.Uint32(rest[18:])}, bound: value[:headerSize]}
	return e, e.envelope.Parse(value[headerSize:])
}

// open believes an entry's version only once the seal has vouched for it.
func (a *Archive) open(ctx context.Context, e *entry) ([]byte, error) {
	key, err := a.keys.LookupPurpose(ctx, purpose, e.envelope.Key)
	if errors.Is(err, keymgmt.ErrUnknownKey) {
		return nil, errForged
	} else if err != nil {
		return nil, err
	}
	plaintext, err := key.OpenEntry(e.bound, &e.envelope)
	switch {
	case err != nil:
		return nil, errForged
	case e.version != version:
		return nil, errNewer
	}
	return plaintext, nil
}

func (a *Archive) openActivation(ctx context.Context, e *entry) (activation Activation, err error) {
	plaintext, err := a.open(ctx, e)
	if err == nil && (e.kind != kindActivation || json.Unmarshal(plaintext, &activation) != nil) {
		err = errNewer
	}
	return activation, err
}
