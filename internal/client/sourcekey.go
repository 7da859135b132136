package client

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	_ "github.com/sigstore/sigstore/pkg/signature/kms/hashivault" // any other KMS is a plugin on the PATH
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/keymgmt/run"
)

// Signer loads the source key: from a KMS, or from a file with the passphrase in
// WEIR_SOURCE_PASSPHRASE. It returns nil if the profile has no source key.
func (p *Profile) Signer() (*run.Key, error) {
	switch {
	case p.SourceKey == "":
		return nil, nil
	case isURI(p.SourceKey):
		return openKMSKey(p.SourceKey)
	}
	pem, err := os.ReadFile(p.SourceKey)
	if err != nil {
		return nil, fmt.Errorf(`cannot read the profile's "source_key": %w`, err)
	}
	key, err := run.LoadKey(pem, os.Getenv("WEIR_SOURCE_PASSPHRASE"))
	switch {
	case errors.Is(err, run.ErrPassphrase):
		return nil, fmt.Errorf("%s: %w\nhint: put its passphrase in WEIR_SOURCE_PASSPHRASE", p.SourceKey, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", p.SourceKey, err)
	}
	return key, nil
}

// ReadEnrolment reads what is to be enrolled from a KMS, or from a file that holds
// a public key or a chain of certificates.
func ReadEnrolment(place string) (e api.Enrolment, err error) {
	if isURI(place) {
		key, err := openKMSKey(place)
		if err != nil {
			return e, err
		}
		return api.Enrolment{PublicKey: api.PublicKey(key.Public())}, nil
	}
	pem, err := os.ReadFile(place)
	if err != nil {
		return e, fmt.Errorf("cannot read the key to enrol: %w", err)
	}
	key, err := run.ParsePublicKey(pem)
	if err != nil {
		return e, fmt.Errorf("cannot enrol %s: %w", place, err)
	}
	chain, err := run.ParseCertificates(pem)
	if err != nil {
		return e, fmt.Errorf("cannot enrol %s: %w", place, err)
	}
	e.PublicKey = api.PublicKey(key)
	for _, certificate := range chain {
		e.Certificates = append(e.Certificates, certificate.Raw)
	}
	return e, nil
}

func isURI(place string) bool { return strings.Contains(place, "://") }

func openKMSKey(uri string) (*run.Key, error) {
	var key *run.Key
	k := &kmsKey{uri: uri, hash: crypto.SHA256}
	service, err := k.connect()
	if err == nil {
		k.public, err = service.PublicKey()
	}
	if _, whole := k.public.(ed25519.PublicKey); whole {
		k.hash = 0
	}
	if err == nil {
		key, err = run.NewKey(k)
	}
	if _, unknown := errors.AsType[*kms.ProviderNotFoundError](err); unknown {
		scheme, _, _ := strings.Cut(uri, "://")
		return nil, fmt.Errorf("cannot use the source key %s: that KMS is not built in\nhint: put sigstore's plugin for it, sigstore-kms-%s, on the PATH", uri, scheme)
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the source key %s: %w", uri, err)
	}
	return key, nil
}

// A kmsKey signs in a KMS. Its caller signs one thing at a time.
type kmsKey struct {
	uri    string
	hash   crypto.Hash
	public crypto.PublicKey
	// version is the one that signed first. Keeping to it lets a signer outlive a
	// rotation in the KMS, whose new version nobody has enrolled yet.
	version string
}

// connect is called for each signature, once an hour, so that renewed credentials are found.
func (k *kmsKey) connect() (kms.SignerVerifier, error) {
	return kms.Get(context.Background(), k.uri, k.hash)
}

func (k *kmsKey) Public() crypto.PublicKey { return k.public }

func (k *kmsKey) Sign(_ io.Reader, input []byte, _ crypto.SignerOpts) ([]byte, error) {
	service, err := k.connect()
	if err != nil {
		return nil, err
	}
	var used string
	opts := []signature.SignOption{options.ReturnKeyVersionUsed(&used)}
	if k.version != "" {
		opts = append(opts, options.WithKeyVersion(k.version))
	}
	if k.hash != 0 {
		opts = append(opts, options.WithDigest(input))
	}
	signed, err := service.SignMessage(bytes.NewReader(input), opts...)
	if version, ok := strings.CutPrefix(used, "vault:v"); ok && err == nil {
		k.version = strings.TrimSuffix(version, ":")
	}
	return signed, err
}
