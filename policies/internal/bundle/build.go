package bundle

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/bundle"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// Build lays the folder out as "opa build" does: the rules, all data in one
// data.json, and a manifest. Tests stay behind. An empty revision keeps the manifest's.
func (f Folder) Build(revision string) (Folder, error) {
	if err := checkRevision(revision); err != nil {
		return Folder{}, err
	}
	parsed, err := f.parse()
	if err != nil {
		return Folder{}, err
	}
	manifest := parsed.manifest
	manifest.Init()
	manifest.RegoVersion, manifest.FileRegoVersions = new(1), map[string]int{}
	if revision != "" {
		manifest.Revision = revision
	}
	built := Folder{dir: f.dir}
	for _, source := range f.files {
		if decides(source.name) && path.Ext(source.name) == ".rego" {
			built.files = append(built.files, file{name: source.name, text: plainText(source.text)})
			if parsed.staff[f.locate(source.name)].RegoVersionSpan().Min() == ast.RegoV0 {
				// OPA matches the name as it stands in the tarball, and Weir with a slash before it.
				manifest.FileRegoVersions[source.name], manifest.FileRegoVersions["/"+source.name] = 0, 0
			}
		}
	}
	data, err := f.dataAsWritten()
	if err != nil {
		return Folder{}, err
	}
	if built, err = built.with("data.json", data); err != nil {
		return Folder{}, err
	}
	return built.with(manifestFile, manifest)
}

// dataAsWritten merges the data files, without what loading does to the grants in them.
func (f Folder) dataAsWritten() (map[string]any, error) {
	data := map[string]any{}
	for _, source := range f.files {
		if !decides(source.name) || path.Ext(source.name) == ".rego" {
			continue
		}
		content, err := f.value(source)
		if err != nil {
			return nil, err
		}
		for folder := path.Dir(source.name); folder != "." && content != nil; folder = path.Dir(folder) {
			content = map[string]any{path.Base(folder): content}
		}
		object, _ := content.(map[string]any)
		if p := merge(data, object, nil); p != nil {
			return nil, fmt.Errorf("%s: its data %s", f.locate(source.name), p.what)
		}
	}
	return data, nil
}

func (f Folder) with(name string, content any) (Folder, error) {
	text, err := json.Marshal(content)
	f.files = append(slices.Clip(f.files), file{name: name, text: append(text, '\n')})
	slices.SortFunc(f.files, byName)
	return f, err
}

// Sign adds OPA's signature, by a private key in PEM, which says when it was made.
func (f Folder) Sign(privateKey []byte, scope string, now time.Time) (Folder, error) {
	key, err := cryptoutils.UnmarshalPEMToPrivateKey(plainText(privateKey), func(bool) ([]byte, error) { return nil, errors.New("it is encrypted") })
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return Folder{}, errors.New("the signing key is not an unencrypted private key in PEM\nhint: make one with \"openssl genpkey -algorithm RSA -out FILE\"")
	}
	algorithms, err := algorithmsOf(signer.Public())
	if err != nil {
		return Folder{}, err
	}
	claims := struct {
		Files  []opa.FileInfo `json:"files"`
		Scope  string         `json:"scope,omitempty"`
		Issued int64          `json:"iat"`
	}{Scope: scope, Issued: now.Unix()}
	for _, file := range f.files {
		digest, err := f.digest(file, opa.SHA256)
		if err != nil {
			return Folder{}, err
		}
		claims.Files = append(claims.Files, opa.NewFile(file.name, digest, opa.SHA256.String()))
	}
	payload, err := json.Marshal(claims)
	if err != nil {
		return Folder{}, err
	}
	algorithm, _ := jwa.LookupSignatureAlgorithm(algorithms[0]) // all are standard
	token, err := jws.Sign(payload, jws.WithKey(algorithm, key))
	if err != nil {
		return Folder{}, fmt.Errorf("cannot sign the bundle: %w", err)
	}
	return f.with(signaturesFile, opa.SignaturesConfig{Signatures: []string{string(token)}})
}
