package audit

import (
	"bytes"
	"compress/flate"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// blockPrefix is the magic and the version. The envelope that follows is bound to it.
const blockPrefix = "WAUD\x01"

// errUnreadable is for a record of the topic that no retry will open.
var errUnreadable = errors.New("it is not a block that this installation sealed, or a later release wrote it")

// A line is an entry with the bytes that are hashed, which must never be encoded afresh.
type line struct {
	Entry
	text []byte
}

func parseLine(text []byte) (*line, error) {
	l := &line{text: text}
	if json.Unmarshal(text, &l.Entry) != nil || l.Version == 0 || l.Kind == "" || (l.Seq == 0) != (l.Kind == Exported) {
		return nil, errors.New("it is not an audit entry")
	}
	return l, nil
}

func (l *line) head() Head { return Head{l.Chain, l.Seq, sha256.Sum256(l.text)} }

// sign returns e's line, with a signature over the rest of it.
func sign(ctx context.Context, keys *keymgmt.Keyring, e *Entry) ([]byte, error) {
	text := e.encode()
	signature, err := keys.Sign(ctx, domain, text)
	if err != nil {
		return nil, err
	}
	return append(text[:len(text)-1], signatureField(signature)...), nil
}

func signatureField(signature []byte) []byte {
	return fmt.Appendf(nil, `,"sig":"%s"}`, base64.StdEncoding.EncodeToString(signature))
}

func (l *line) checkSignature(keys Verifier) error {
	text, last := bytes.CutSuffix(l.text, signatureField(l.Signature))
	if !last {
		return errors.New("the line does not end with a signature")
	}
	return keys.Verify(domain, slices.Concat(text, []byte("}")), l.Signature)
}

// sealBlock takes lines, each with its line feed.
func sealBlock(key *seal.Key, lines []byte) []byte {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid, and a buffer takes everything
	_, _ = w.Write(lines)
	_ = w.Close()
	return append([]byte(blockPrefix), key.SealEntry([]byte(blockPrefix), packed.Bytes())...)
}

// openBlock returns at least one line, or an error. Any but errUnreadable may pass.
func openBlock(ctx context.Context, keys *keymgmt.Keyring, value []byte) ([]*line, error) {
	var envelope seal.Envelope
	if sealed, ok := bytes.CutPrefix(value, []byte(blockPrefix)); !ok || !envelope.Parse(sealed) {
		return nil, errUnreadable
	}
	key, err := keys.LookupPurpose(ctx, purpose, envelope.Key)
	if errors.Is(err, keymgmt.ErrUnknownKey) {
		return nil, errUnreadable
	} else if err != nil {
		return nil, err
	}
	packed, err := key.OpenEntry([]byte(blockPrefix), &envelope)
	if err != nil {
		return nil, errUnreadable
	}
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxLine))
	if err != nil || len(text) == 0 {
		return nil, errUnreadable
	}
	var lines []*line
	for text := range bytes.Lines(text) {
		l, err := parseLine(bytes.TrimSuffix(text, []byte("\n")))
		if err != nil {
			return nil, errUnreadable
		}
		lines = append(lines, l)
	}
	return lines, nil
}
