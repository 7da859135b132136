package keystore

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
)

const (
	pemType = "WEIR KEYSTORE"
	version = 1

	unprotected  = 0
	byPassphrase = 1

	secretSize = 32
	saltSize   = 16
)

const restore = "\nhint: restore it from a backup, or copy it from another replica"

var (
	errNotKeystore     = errors.New("the file is not a keystore\nhint: name the keystore that \"weir init\" made")
	errTruncated       = errors.New("the file is truncated" + restore)
	errDamaged         = errors.New("the file is damaged" + restore)
	errNewer           = errors.New("it is in a format that this release does not know\nhint: upgrade Weir")
	errNoPassphrase    = errors.New("it is protected by a passphrase, and none was given\nhint: give the passphrase that it was created with")
	errWrongPassphrase = errors.New("the passphrase is wrong")
	errNotProtected    = errors.New("a passphrase was given, but the keystore has none\nhint: check that this is the right keystore, or leave the passphrase out")
)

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

type wrappingKey struct {
	name, level string
	secret      []byte
}

// A cost is the work that Argon2id does for one guess at a passphrase.
type cost struct {
	passes, memoryKiB uint32
	lanes             uint8
}

// defaultCost is the second choice that RFC 9106 recommends.
var defaultCost = cost{passes: 3, memoryKiB: 64 << 10, lanes: 4}

// check keeps a damaged or hostile file from taking the machine's memory or time.
func (c cost) check() error {
	if c.passes < 1 || c.passes > 16 || c.memoryKiB < 8<<10 || c.memoryKiB > 1<<20 || c.lanes < 1 || c.lanes > 16 {
		return fmt.Errorf("it asks for %d passes of Argon2id over %d KiB in %d lanes, outside the limits of 1-16 passes, 8 MiB-1 GiB and 1-16 lanes"+restore, c.passes, c.memoryKiB, c.lanes)
	}
	return nil
}

func (c cost) derive(passphrase record.Secret, salt []byte) (cipher.AEAD, error) {
	key := argon2.IDKey([]byte(passphrase.Reveal()), salt, c.passes, c.memoryKiB, c.lanes, secretSize)
	defer clear(key)
	debug.FreeOSMemory() // or an idle gateway keeps Argon2's memory for minutes
	return newAEAD(key)
}

func encode(c *contents, passphrase record.Secret, cost cost) ([]byte, error) {
	body, err := c.marshal()
	if err != nil {
		return nil, err
	}
	prefix := []byte{version, unprotected}
	if passphrase != "" {
		salt := random(saltSize)
		b := cryptobyte.NewBuilder([]byte{version, byPassphrase})
		b.AddUint32(cost.passes)
		b.AddUint32(cost.memoryKiB)
		b.AddUint8(cost.lanes)
		b.AddBytes(salt)
		prefix = b.BytesOrPanic() // nothing in it has a length to exceed
		aead, err := cost.derive(passphrase, salt)
		if err != nil {
			return nil, err
		}
		body = aead.Seal(nil, nil, body, prefix)
	}
	return armor(slices.Concat(prefix, body)), nil
}

// armor adds a checksum, which tells damage from a wrong passphrase.
func armor(data []byte) []byte {
	sum := sha256.Sum256(data)
	return pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: slices.Concat(data, sum[:])})
}

func unarmor(file []byte) ([]byte, error) {
	begin, end := []byte("-----BEGIN "+pemType+"-----"), []byte("-----END "+pemType+"-----")
	block, _ := pem.Decode(file)
	switch {
	case bytes.HasPrefix(begin, file), bytes.Contains(file, begin) && !bytes.Contains(file, end):
		return nil, errTruncated
	case !bytes.Contains(file, begin):
		return nil, errNotKeystore
	case block == nil || block.Type != pemType || len(block.Bytes) < sha256.Size:
		return nil, errDamaged
	}
	data, sum := block.Bytes[:len(block.Bytes)-sha256.Size], block.Bytes[len(block.Bytes)-sha256.Size:]
	if sha256.Sum256(data) != [sha256.Size]byte(sum) {
		return nil, errDamaged
	}
	return data, nil
}

func decode(file []byte, passphrase record.Secret) (*contents, error) {
	data, err := unarmor(file)
	switch {
	case err != nil:
		return nil, err
	case len(data) < 2:
		return nil, errDamaged
	case data[0] != version || data[1] > byPassphrase:
		return nil, errNewer
	case data[1] == unprotected && passphrase != "":
		return nil, errNotProtected
	case data[1] == unprotected:
		return unmarshal(data[2:])
	case passphrase == "":
		return nil, errNoPassphrase
	}
	var (
		cost cost
		salt []byte
	)
	s := cryptobyte.String(data[2:])
	if !s.ReadUint32(&cost.passes) || !s.ReadUint32(&cost.memoryKiB) || !s.ReadUint8(&cost.lanes) || !s.ReadBytes(&salt, saltSize) {
		return nil, errDamaged
	}
	if err := cost.check(); err != nil {
		return nil, err
	}
	aead, err := cost.derive(passphrase, salt)
	if err != nil {
		return nil, err
	}
	body, err := aead.Open(nil, nil, s, data[:len(data)-len(s)])
	if err != nil {
		return nil, errWrongPassphrase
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
