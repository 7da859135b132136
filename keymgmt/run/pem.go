package run

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPEMSize = 1 << 20

// ErrPassphrase reports an encrypted key whose passphrase is missing or wrong.
var ErrPassphrase = errors.New("the key is encrypted")

// LoadKey reads a private key in PEM, as openssl or cosign writes it. The passphrase
// is needed only if the key is encrypted. Blocks that are not private keys are ignored.
func LoadKey(privatePEM []byte, passphrase string) (*Key, error) {
	blocks, err := decodePEM(privatePEM)
	if err != nil {
		return nil, fmt.Errorf("cannot read the private key: %w", err)
	}
	keys := blocksEndingIn(blocks, "PRIVATE KEY")
	switch {
	case len(keys) == 0:
		return nil, fmt.Errorf("the file holds no private key, but a %.40q\nhint: a signer needs the private half, and the gateway the public one", blocks[0].Type)
	case len(keys) > 1:
		return nil, fmt.Errorf("the file holds %d private keys\nhint: keep only the one that is to sign", len(keys))
	}
	private, err := parsePrivate(keys[0], passphrase)
	if err != nil {
		return nil, err
	}
	signer, ok := private.(crypto.Signer)
	if !ok {
		return nil, wrongType(typeName(private))
	}
	return NewKey(signer)
}

func parsePrivate(block *pem.Block, passphrase string) (private crypto.PrivateKey, err error) {
	switch block.Type {
	case "OPENSSH PRIVATE KEY":
		return nil, wrongType("OpenSSH")
	case "DSA PRIVATE KEY":
		return nil, wrongType("DSA")
	}
	defer func() {
		if recover() != nil { // the PKCS #8 library hands damaged lengths straight to the cipher
			private, err = nil, errors.New("cannot read the private key: its encryption is damaged")
		}
	}()
	private, err = cryptoutils.UnmarshalPEMToPrivateKey(pem.EncodeToMemory(block), cryptoutils.StaticPasswordFunc(append([]byte{}, passphrase...)))
	switch encrypted := strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != ""; {
	case err == nil:
		return private, nil
	case !encrypted:
		return nil, unreadable("private", block.Bytes, err)
	case strings.Contains(err.Error(), "supported"):
		return nil, fmt.Errorf("cannot read the private key: %w\nhint: \"openssl pkey -in FILE -aes256\" encrypts it anew", err)
	case passphrase == "":
		return nil, fmt.Errorf("%w, and no passphrase was given", ErrPassphrase)
	}
	return nil, fmt.Errorf("%w, and the passphrase is wrong", ErrPassphrase)
}

// ParsePublicKey reads a public key in PEM, or else that of the first certificate.
// An RSA key is taken to sign with PSS.
func ParsePublicKey(publicPEM []byte) (PublicKey, error) {
	blocks, err := decodePublicPEM(publicPEM)
	if err != nil {
		return PublicKey{}, err
	}
	var pub crypto.PublicKey
	switch keys := blocksEndingIn(blocks, "PUBLIC KEY"); {
	case len(keys) > 1:
		return PublicKey{}, fmt.Errorf("the file holds %d public keys\nhint: put each in a file of its own", len(keys))
	case len(keys) == 1:
		if pub, err = cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(keys[0])); err != nil {
			return PublicKey{}, unreadable("public", keys[0].Bytes, err)
		}
	case len(blocksEndingIn(blocks, "CERTIFICATE")) == 0:
		return PublicKey{}, fmt.Errorf("the file holds no public key or certificate, but a %.40q", blocks[0].Type)
	default:
		chain, err := parseCertificates(blocks)
		if err != nil {
			return PublicKey{}, err
		}
		pub = chain[0].PublicKey
		if pub == nil {
			return PublicKey{}, unreadable("public", chain[0].RawSubjectPublicKeyInfo, errors.New("its type is unknown"))
		}
	}
	return PublicKeyOf(pub)
}

// ParseCertificates reads the certificates in PEM, of which there may be none. Those
// of authorities come last, however the file has them.
func ParseCertificates(certificatePEM []byte) ([]*x509.Certificate, error) {
	blocks, err := decodePublicPEM(certificatePEM)
	if err != nil {
		return nil, err
	}
	return parseCertificates(blocks)
}

func parseCertificates(blocks []*pem.Block) ([]*x509.Certificate, error) {
	var leaves, authorities []*x509.Certificate
	for i, block := range blocksEndingIn(blocks, "CERTIFICATE") {
		switch certificate, err := x509.ParseCertificate(block.Bytes); {
		case err != nil:
			return nil, fmt.Errorf("cannot read certificate %d: %w", i+1, err)
		case certificate.IsCA:
			authorities = append(authorities, certificate)
		default:
			leaves = append(leaves, certificate)
		}
	}
	return append(leaves, authorities...), nil
}

func decodePublicPEM(text []byte) ([]*pem.Block, error) {
	blocks, err := decodePEM(text)
	if err == nil && len(blocksEndingIn(blocks, "PRIVATE KEY")) > 0 {
		err = errors.New("this is a private key, which should stay with its owner\n" +
			`hint: "openssl pkey -in FILE -pubout" writes its public half`)
	}
	return blocks, err
}

// decodePEM returns at least one block. It takes text as editors and shells save it:
// with a BOM, in UTF-16, with any line ending, or indented.
func decodePEM(text []byte) (blocks []*pem.Block, err error) {
	if len(text) > maxPEMSize {
		return nil, fmt.Errorf("the file has %d bytes, and the limit is %d", len(text), maxPEMSize)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("the file is not text: %w", err)
	}
	lines := bytes.FieldsFunc(text, func(c rune) bool { return c == '\r' || c == '\n' })
	for i, line := range lines {
		lines[i] = bytes.Trim(line, " \t\ufeff") // files that were joined keep their BOMs
	}
	text = bytes.Join(lines, []byte("\n"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN ")); {
	case begun > len(blocks):
		return nil, errors.New("a PEM block in the file is cut short or damaged\nhint: copy it again, from its BEGIN line to its END line")
	case len(text) == 0:
		return nil, errors.New("the file is empty")
	case len(blocks) == 0:
		return nil, errors.New("the file is not PEM: it has no BEGIN line\nhint: if it is DER, \"openssl pkey -inform DER\" or \"openssl x509 -inform DER\" converts it")
	}
	return blocks, nil
}

func blocksEndingIn(blocks []*pem.Block, suffix string) []*pem.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b *pem.Block) bool { return !strings.HasSuffix(b.Type, suffix) })
}
