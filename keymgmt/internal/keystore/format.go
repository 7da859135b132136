package keystore

import (
	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
)

const secretSize = 32

// contents are a keystore's secrets. Each list has its oldest key first.
type contents struct {
	signing  []signingKey
	wrapping []wrappingKey
	root     []byte
}

type signingKey struct {
	scheme string
	pkcs8  []byte
}

// A wrappingKey with no name stands for a level that this keystore was denied.
type wrappingKey struct {
	name, level string
	secret      []byte
}

func encode(c *contents, passphrase record.Secret, cost cost) ([]byte, error) {
	body, err := c.marshal()
	if err != nil {
		return nil, err
	}
	return keystoreBox.lock(body, passphrase, cost)
}

func decode(file []byte, passphrase record.Secret) (*contents, error) {
	body, err := keystoreBox.unlock(file, passphrase)
	if err != nil {
		return nil, err
	}
	return unmarshal(body)
}

func (c *contents) marshal() ([]byte, error) {
	var b cryptobyte.Builder
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		for _, k := range c.signing {
			b.AddUint8LengthPrefixed(adding([]byte(k.scheme)))
			b.AddUint16LengthPrefixed(adding(k.pkcs8))
		}
	})
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		for _, k := range c.wrapping {
			b.AddUint8LengthPrefixed(adding([]byte(k.name)))
			b.AddUint8LengthPrefixed(adding([]byte(k.level)))
			b.AddBytes(k.secret)
		}
	})
	b.AddBytes(c.root)
	return b.Bytes()
}

func adding(field []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes(field) }
}

func unmarshal(s cryptobyte.String) (*contents, error) {
	var (
		c                 contents
		signing, wrapping cryptobyte.String
	)
	if !s.ReadUint24LengthPrefixed(&signing) || !s.ReadUint24LengthPrefixed(&wrapping) || !s.ReadBytes(&c.root, secretSize) || !s.Empty() {
		return nil, errDamaged
	}
	for !signing.Empty() {
		var scheme, pkcs8 cryptobyte.String
		if !signing.ReadUint8LengthPrefixed(&scheme) || !signing.ReadUint16LengthPrefixed(&pkcs8) {
			return nil, errDamaged
		}
		c.signing = append(c.signing, signingKey{string(scheme), pkcs8})
	}
	for !wrapping.Empty() {
		var (
			name, level cryptobyte.String
			secret      []byte
		)
		if !wrapping.ReadUint8LengthPrefixed(&name) || !wrapping.ReadUint8LengthPrefixed(&level) || !wrapping.ReadBytes(&secret, secretSize) {
			return nil, errDamaged
		}
		c.wrapping = append(c.wrapping, wrappingKey{string(name), string(level), secret})
	}
	return &c, nil
}
