package keymgmt

import (
	"bytes"
	"encoding/pem"
	"errors"

	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

const publicKeyType = "PUBLIC KEY"

// PublicKeys returns every version of the gateway's signing key, as PEM that openssl reads.
func (k *Keyring) PublicKeys() (text []byte) {
	for _, p := range k.ring.Trusted.Keys() {
		text = append(text, "Scheme: "+p.Scheme+"\n"...)
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: publicKeyType, Bytes: p.DER})...)
	}
	return text
}

// A Verifier checks a gateway's signatures with no keyring.
type Verifier struct {
	trusted signing.Set
}

// NewVerifier reads what PublicKeys returned. A signature's key id covers its scheme,
// so each key is good for both schemes and the text between the keys does not matter.
func NewVerifier(text []byte) (*Verifier, error) {
	v := new(Verifier)
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		for _, scheme := range []string{signing.RSAPSS, signing.RSAPKCS1} {
			if err := v.trusted.Trust(signing.Public{Scheme: scheme, DER: block.Bytes}); err != nil {
				return nil, err
			}
		}
	}
	if len(v.trusted.Keys()) == 0 {
		return nil, errors.New("it holds no public key in PEM")
	}
	return v, nil
}

// Verify is Keyring.Verify.
func (v *Verifier) Verify(domain string, message, signature []byte) error {
	return v.trusted.Verify(domain, message, signature)
}
