package run

import (
	"crypto/ecdh"
	"encoding/asn1"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
)

const hintNewKey = "\nhint: \"openssl genpkey -algorithm ed25519 -out FILE\" makes a key that will do"

// otherTypes are keys that openssl writes and a source cannot use, by algorithm or curve.
var otherTypes = map[string]string{
	"1.2.840.10040.4.1":     "DSA",
	"1.2.840.113549.1.1.10": "RSA-PSS (an RSA key with its padding fixed)",
	"1.2.840.113549.1.3.1":  "Diffie-Hellman",
	"1.3.101.110":           "X25519",
	"1.3.101.111":           "X448",
	"1.3.101.113":           "Ed448",
	"1.3.132.0.10":          "ECDSA on secp256k1",
	"1.3.36.3.3.2.8.1.1.7":  "ECDSA on brainpoolP256r1",
}

func wrongType(name string) error {
	return fmt.Errorf("the key's type is %s, and must be RSA, ECDSA on P-256, P-384 or P-521, or Ed25519%s", name, hintNewKey)
}

func typeName(key any) string {
	switch key.(type) {
	case *ecdh.PublicKey, *ecdh.PrivateKey:
		return "X25519"
	}
	return fmt.Sprintf("%T", key)
}

// unreadable explains why a key in PKIX or PKCS #8 did not parse.
func unreadable(half string, der []byte, cause error) error {
	var (
		key, algorithm cryptobyte.String
		id             asn1.ObjectIdentifier
	)
	in := cryptobyte.String(der)
	if in.ReadASN1(&key, tag.SEQUENCE) && key.SkipOptionalASN1(tag.INTEGER) && key.ReadASN1(&algorithm, tag.SEQUENCE) {
		for algorithm.ReadASN1ObjectIdentifier(&id) {
			if name, ok := otherTypes[id.String()]; ok {
				return wrongType(name)
			}
		}
	}
	return fmt.Errorf("cannot read the %s key: %w", half, cause)
}
