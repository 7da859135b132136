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
	version = 1

	unprotected  = 0
	byPassphrase = 1

	saltSize = 16
)

const restore = "\nhint: restore it from a backup, or copy it from another replica"

var (
	errUTF16           = errors.New("the file was saved as UTF-16\nhint: save it as UTF-8, or copy it without an editor")
	errTruncated       = errors.New("the file is truncated" + restore)
	errDamaged         = errors.New("the file is damaged" + restore)
	errNewer           = errors.New("it is in a format that this release does not know\nhint: upgrade Weir")
	errNoPassphrase    = errors.New("it is protected by a passphrase, and none was given\nhint: give the passphrase that it was created with")
	errWrongPassphrase = errors.New("the passphrase is wrong")
	errNotProtected    = errors.New("a passphrase was given, but the keystore has none\nhint: check that this is the right keystore, or leave the passphrase out")
)

// A box is a kind of PEM file that holds secrets, perhaps under a passphrase.
type box struct {
	pemType  string
	errOther error
}

var (
	keystoreBox = box{"WEIR KEYSTORE", errors.New("the file is not a keystore\nhint: name the keystore that \"weir init\" made")}
	backupBox   = box{"WEIR KEY BACKUP", errors.New("the file is not a backup of keys\nhint: name a file that \"weir keys export\" wrote")}
)

// LockBackup encrypts a backup as a keystore is encrypted.
func LockBackup(body []byte, passphrase record.Secret) ([]byte, error) {
	if passphrase == "" {
		return nil, errors.New("a backup needs a passphrase")
	}
	return backupBox.lock(body, passphrase, defaultCost)
}

// UnlockBackup undoes LockBackup. Only the passphrase vouches for a backup, so one
// without is refused.
func UnlockBackup(file []byte, passphrase record.Secret) ([]byte, error) {
	if passphrase == "" {
		return nil, errNoPassphrase
	}
	body, err := backupBox.unlock(file, passphrase)
	if errors.Is(err, errNotProtected) {
		return nil, backupBox.errOther
	}
	return body, err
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

func (x box) lock(body []byte, passphrase record.Secret, cost cost) ([]byte, error) {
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
	return x.armor(slices.Concat(prefix, body)), nil
}

// armor adds a checksum, which tells damage from a wrong passphrase.
func (x box) armor(data []byte) []byte {
	sum := sha256.Sum256(data)
	return pem.EncodeToMemory(&pem.Block{Type: x.pemType, Bytes: slices.Concat(data, sum[:])})
}

func (x box) unarmor(file []byte) ([]byte, error) {
	begin, end := []byte("-----BEGIN "+x.pemType+"-----"), []byte("-----END "+x.pemType+"-----")
	file = bytes.TrimPrefix(file, []byte("\uFEFF"))
	block, _ := pem.Decode(bytes.ReplaceAll(file, []byte("\r"), []byte("\n")))
	switch {
	case bytes.Contains(file, []byte("-\x00-\x00-\x00")):
		return nil, errUTF16
	case bytes.HasPrefix(begin, file), bytes.Contains(file, begin) && !bytes.Contains(file, end):
		return nil, errTruncated
	case !bytes.Contains(file, begin):
		return nil, x.errOther
	case block == nil || block.Type != x.pemType || len(block.Bytes) < sha256.Size:
		return nil, errDamaged
	}
	data, sum := block.Bytes[:len(block.Bytes)-sha256.Size], block.Bytes[len(block.Bytes)-sha256.Size:]
	if sha256.Sum256(data) != [sha256.Size]byte(sum) {
		return nil, errDamaged
	}
	return data, nil
}

func (x box) unlock(file []byte, passphrase record.Secret) ([]byte, error) {
	data, err := x.unarmor(file)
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
		return data[2:], nil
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
	return body, nil
}
