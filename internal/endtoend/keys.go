package endtoend

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	maxKeyFile = 64 << 10
	keyHint    = `hint: "weir keys reader NAME" makes one, as does "openssl genpkey -algorithm X25519"`
)

// Config is what one party knows by itself. Nothing in it comes from the gateway, which
// could otherwise name itself as a reader, or say that a stream is not sealed.
type Config struct {
	// Streams are the names, or patterns, of the streams that are sealed end to end.
	Streams []string `yaml:"streams,omitempty"`
	// Readers is a folder with a file USER.pub for each user that a source is willing to seal for.
	Readers string `yaml:"readers,omitempty"`
	// Key is a subscriber's private key, and Sources a folder with a file SOURCE.pub for each source that it believes.
	Key     string `yaml:"key,omitempty"`
	Sources string `yaml:"sources,omitempty"`
}

// Seals reports whether a topic is one of c's streams.
func (c *Config) Seals(topic string) bool {
	return slices.ContainsFunc(c.Streams, func(pattern string) bool { return catalog.Match(pattern, topic) })
}

// GenerateReaderKey returns both halves of a new X25519 key, in PEM.
func GenerateReaderKey() (private, public []byte, err error) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if private, err = x509.MarshalPKCS8PrivateKey(key); err == nil {
		public, err = x509.MarshalPKIXPublicKey(key.PublicKey())
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), err
}

func readBlocks(path string) (blocks []*pem.Block, err error) {
	text, err := smallfile.Read(path, maxKeyFile)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if blocks == nil {
		return nil, fmt.Errorf("%s holds no key in PEM, as UTF-8 text", path)
	}
	return blocks, nil
}

// readFolder visits each NAME.pub. A file that it cannot use is an error, not one party fewer.
func readFolder(dir string, visit func(name string, blocks []*pem.Block) error) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	found := false
	for _, file := range files {
		name, extension := file.Name(), filepath.Ext(file.Name())
		if !strings.EqualFold(extension, ".pub") || strings.HasPrefix(name, ".") {
			continue
		}
		blocks, err := readBlocks(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := visit(strings.TrimSuffix(name, extension), blocks); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		found = true
	}
	if !found {
		return fmt.Errorf("%s holds no public key\nhint: name each file for its user, as in alice.pub", dir)
	}
	return nil
}

func readReaders(dir string) (map[string]*ecdh.PublicKey, error) {
	readers := map[string]*ecdh.PublicKey{}
	err := readFolder(dir, func(name string, blocks []*pem.Block) error {
		parsed, _ := x509.ParsePKIXPublicKey(blocks[0].Bytes)
		key, ok := parsed.(*ecdh.PublicKey)
		switch readers[name] = key; {
		case !ok || len(blocks) > 1:
			return errors.New("it is not one X25519 public key\n" + keyHint)
		case len(readers) > MaxReaders:
			return fmt.Errorf("a source seals for at most %d readers", MaxReaders)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the readers' keys: %w", err)
	}
	return readers, nil
}

// readPrivate returns every key in a file, since a reader that changes its key still needs the old one.
func readPrivate(path string) (keys []*ecdh.PrivateKey, err error) {
	blocks, err := readBlocks(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the reader's key: %w", err)
	}
	for _, block := range blocks {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, ok := parsed.(*ecdh.PrivateKey)
		if !ok {
			return nil, fmt.Errorf("%s is not an unencrypted X25519 private key\n%s", path, keyHint)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func readSources(dir string) (map[string][]run.PublicKey, error) {
	sources := map[string][]run.PublicKey{}
	err := readFolder(dir, func(name string, blocks []*pem.Block) error {
		if blocks[0].Type == "CERTIFICATE" { // the rest of a chain are its authorities
			blocks = blocks[:1]
		}
		for _, block := range blocks {
			key, err := run.ParsePublicKey(pem.EncodeToMemory(block))
			if err != nil {
				return err
			}
			if sources[name] = append(sources[name], key); key.Scheme == run.RSAPSS { // the file does not say how it pads
				sources[name] = append(sources[name], run.PublicKey{Scheme: run.RSAPKCS1, DER: key.DER})
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the sources' keys: %w", err)
	}
	return sources, nil
}
