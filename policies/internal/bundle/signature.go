package bundle

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lestrrat-go/jwx/v3/jws"
	opa "github.com/open-policy-agent/opa/v1/bundle"
)

const signaturesFile = ".signatures.json"

// Signed reports whether there is a signature, good or not.
func (f Folder) Signed() bool {
	_, ok := f.find(signaturesFile)
	return ok
}

// SignedAt returns the time in the signature's "iat" claim, or the zero time. Only Verify vouches for it.
func (f Folder) SignedAt() time.Time {
	found, _ := f.find(signaturesFile)
	var signatures opa.SignaturesConfig
	if json.Unmarshal(found.text, &signatures) != nil || len(signatures.Signatures) != 1 {
		return time.Time{}
	}
	var claims opa.DecodedSignature
	token, err := jws.ParseString(signatures.Signatures[0], jws.WithCompact())
	if err != nil || json.Unmarshal(token.Payload(), &claims) != nil || claims.IssuedAt <= 0 {
		return time.Time{}
	}
	return time.Unix(claims.IssuedAt, 0).UTC()
}

// Verify checks OPA's signature: that one of the keys made it, for this scope, and
// that it covers exactly these files.
func (f Folder) Verify(keys []Key, scope string) error {
	signed, err := f.signedFiles(keys, scope)
	if err != nil {
		return fmt.Errorf("bundle %s: %w", f.dir, err)
	}
	for _, file := range f.files {
		if file.name == signaturesFile {
			continue
		}
		claim, ok := signed[file.name]
		if !ok {
			return fmt.Errorf("%s: the signature does not cover this file, so it was added after signing", f.locate(file.name))
		}
		digest, err := f.digest(file, opa.HashingAlgorithm(claim.Algorithm))
		if err != nil {
			return err
		}
		if digest != claim.Hash {
			return fmt.Errorf("%s: the file was changed after signing", f.locate(file.name))
		}
		delete(signed, file.name)
	}
	for _, name := range slices.Sorted(maps.Keys(signed)) {
		if wanted(name) {
			return fmt.Errorf("%s: the file was removed after signing", f.locate(name))
		}
	}
	return nil
}

func (f Folder) signedFiles(keys []Key, scope string) (map[string]opa.FileInfo, error) {
	found, ok := f.find(signaturesFile)
	if !ok {
		return nil, errors.New("it is not signed, and a verification key is set\nhint: build it with \"weir policy build --key FILE\" or \"opa build --signing-key FILE\"")
	}
	var signatures opa.SignaturesConfig
	if json.Unmarshal(found.text, &signatures) != nil || len(signatures.Signatures) != 1 {
		return nil, fmt.Errorf("%s must hold exactly one signature", signaturesFile)
	}
	var problems []error
	for _, key := range keys {
		// The key chooses the algorithm. The signature has no say in it.
		for _, algorithm := range key.algorithms {
			trusted := map[string]*opa.KeyConfig{"key": {Key: key.pem, Algorithm: algorithm}}
			claims, err := new(opa.DefaultVerifier).VerifyBundleSignature(signatures, opa.NewVerificationConfig(trusted, "key", scope, nil))
			if err == nil {
				return byEntryName(claims)
			}
			problems = append(problems, err)
		}
	}
	if slices.ContainsFunc(problems, func(err error) bool { return err.Error() == "scope mismatch" }) {
		return nil, fmt.Errorf("it is signed for another scope than %q", scope)
	}
	return nil, errors.New("no verification key made its signature")
}

func byEntryName(claims map[string]opa.FileInfo) (map[string]opa.FileInfo, error) {
	files := map[string]opa.FileInfo{}
	for written, claim := range claims {
		name, err := entryName(written)
		if err != nil {
			return nil, err
		}
		if _, twice := files[name]; twice {
			return nil, fmt.Errorf("its signature names %q twice", name)
		}
		files[name] = claim
	}
	return files, nil
}

// digest hashes a file as OPA does, which for data is by value. The value is the one
// that Weir decodes, so no edit can pass by meaning the same to OPA's parser only.
func (f Folder) digest(of file, algorithm opa.HashingAlgorithm) (string, error) {
	hasher, err := opa.NewSignatureHasher(algorithm)
	if err != nil || algorithm == opa.MD5 || algorithm == opa.SHA1 {
		return "", fmt.Errorf("%s: it is signed by way of %.20q\nhint: sign with SHA-256", f.locate(of.name), algorithm)
	}
	var content any = of.text
	if opa.IsStructuredDoc(of.name) {
		if content, err = f.value(of); err != nil {
			return "", err
		}
	}
	sum, err := hasher.HashFile(content)
	return hex.EncodeToString(sum), err
}
