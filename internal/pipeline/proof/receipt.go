package proof

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	receiptType    = "application/vnd.weir.receipt+json"
	receiptVersion = 1

	// MaxReceipt is the size of the receipt for the largest record, which is in base 64 twice over.
	MaxReceipt = 256 << 20
)

// A Receipt is one record with all that ties it to its source's long-term key. Its JSON is a stored format.
type Receipt struct {
	Version int      `json:"version"`
	Topic   string   `json:"topic"`
	Op      string   `json:"op"`
	Label   string   `json:"label"` // as the source stated it
	Key     []byte   `json:"key"`
	Value   []byte   `json:"value"`
	Headers []Header `json:"headers"`
	Scheme  string   `json:"scheme"`  // of the session header's signature
	Session []byte   `json:"session"` // the session header
	Proof   []byte   `json:"proof"`   // one that stands alone
	Stored  Stored   `json:"stored"`
}

// A Header is one of the application's.
type Header struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

// Stored is the gateway's word on where a record lies. No source signs it.
type Stored struct {
	Stream    record.ID `json:"stream"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Admitted  time.Time `json:"admitted"`
	// Gateway is the key that signs the envelope, as PKIX DER.
	Gateway []byte `json:"gateway"`
}

// GatewayID names the key that signed the envelope, as DSSE's verifiers do.
func (s *Stored) GatewayID() string {
	key, _ := x509.ParsePKIXPublicKey(s.Gateway)
	id, _ := dsse.SHA256KeyID(key) // empty for a key that verifies nothing either
	return id
}

// SetRecord copies in what a signature covers of r.
func (c *Receipt) SetRecord(r *record.Record) error {
	op, err := r.Op()
	if err != nil {
		return err
	}
	label, err := run.StatedLabel(r)
	c.Op, c.Label, c.Key, c.Value, c.Headers = string(op.Name()), string(label), bytes.Clone(r.Key), bytes.Clone(r.Value), []Header{}
	for name, value := range r.Headers.All() {
		if !record.Reserved(name) {
			c.Headers = append(c.Headers, Header{bytes.Clone(name), bytes.Clone(value)})
		}
	}
	return err
}

func (c *Receipt) record() (record.Record, error) {
	r := record.Record{Key: c.Key, Value: c.Value}
	for _, h := range c.Headers {
		if record.Reserved(h.Name) { // no signature covers it
			return r, errors.New("it lists one of Weir's own headers as the application's")
		}
		r.Headers.Add(string(h.Name), h.Value)
	}
	r.Headers.Add(record.HeaderOp, []byte(c.Op))
	r.Headers.Add(record.HeaderLabel, []byte(c.Label))
	return r, nil
}

// Sign returns the receipt in a DSSE envelope.
func (c Receipt) Sign(gateway ed25519.PrivateKey) (envelope []byte, err error) {
	c.Version = receiptVersion
	if c.Stored.Gateway, err = x509.MarshalPKIXPublicKey(gateway.Public()); err != nil {
		return nil, err
	}
	payload, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return c.envelope(payload, ed25519.Sign(gateway, dsse.PAE(receiptType, payload)))
}

// envelope is DSSE's JSON form.
type envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     []byte              `json:"payload"`
	Signatures  []envelopeSignature `json:"signatures"`
}

type envelopeSignature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

func (c *Receipt) envelope(payload, sig []byte) ([]byte, error) {
	return json.Marshal(envelope{receiptType, payload, []envelopeSignature{{c.Stored.GatewayID(), sig}}})
}

// Proved is a receipt that holds.
type Proved struct {
	Receipt
	Source string    `json:"source"`
	Signed time.Time `json:"signed"` // by the source's clock
	// Two receipts are for the same record if they agree on these, and on the partition.
	SessionID record.ID `json:"session_id"`
	Number    uint64    `json:"number"`
}

// Verify checks a receipt with only its source's public key. A change to any byte of it fails.
func Verify(receipt []byte, source run.PublicKey) (*Proved, error) {
	c, err := unwrap(receipt)
	if err != nil {
		return nil, err
	}
	session, err := run.ParseSession(c.Session)
	if err != nil {
		return nil, err
	}
	if !session.Names(source) {
		return nil, fmt.Errorf("it names another key than this one\nhint: use the public key with which %.64q signed at the time", session.Source)
	}
	source.Scheme = c.Scheme // an RSA key alone does not say how it pads
	if err := session.Verify(source); err != nil {
		return nil, err
	}
	rec, err := c.record()
	if err != nil {
		return nil, err
	}
	signed, index, err := new(run.ProofVerifier).Verify(session, c.Topic, &rec, c.Proof)
	if err != nil {
		return nil, err
	}
	if signed.Bound && signed.Place.Partition != c.Stored.Partition {
		return nil, errors.New("it was signed for another partition than the one that it names")
	}
	return &Proved{*c, session.Source, time.UnixMilli(signed.Signed).UTC(), session.ID, signed.First + uint64(index)}, nil
}

// unwrap checks that the envelope is whole, byte for byte. Its signer is named inside it,
// so that proves nothing about who made it.
func unwrap(receipt []byte) (*Receipt, error) {
	if len(receipt) > MaxReceipt {
		return nil, fmt.Errorf("it has more than %d bytes, which no receipt has", MaxReceipt)
	}
	var (
		e envelope
		c Receipt
	)
	if json.Unmarshal(bytes.TrimPrefix(receipt, []byte("\ufeff")), &e) != nil || e.PayloadType != receiptType || len(e.Signatures) != 1 {
		return nil, errors.New("it is not a receipt: a DSSE envelope in UTF-8, of type " + receiptType + "\n" +
			`hint: "weir verify TOPIC --receipt FILE" writes one`)
	}
	err := json.Unmarshal(e.Payload, &c)
	if c.Version > receiptVersion {
		return nil, fmt.Errorf("it has version %d, and this release knows only %d\nhint: upgrade Weir", c.Version, receiptVersion)
	}
	parsed, _ := x509.ParsePKIXPublicKey(c.Stored.Gateway)
	gateway, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok || !ed25519.Verify(gateway, dsse.PAE(receiptType, e.Payload), e.Signatures[0].Sig) {
		return nil, errors.New("it was changed after it was written: its envelope's signature does not match")
	}
	// Otherwise a field in another case, or twice, could show people what was not checked.
	payload, _ := json.Marshal(c)
	if written, _ := c.envelope(payload, e.Signatures[0].Sig); !bytes.Equal(written, receipt) {
		return nil, errors.New("it is not byte for byte as it was written\nhint: an editor, or a tool that formats JSON or ends lines, may have saved it; use the original file")
	}
	return &c, nil
}
