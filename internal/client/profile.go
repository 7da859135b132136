// Package client is what a person at a terminal needs to use a gateway: a
// profile that says where it is and who they are, and the means to produce a
// file and consume a stream.
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/internal/yamlfile"
)

// A Profile says where a gateway is and how to log in to it. In its file, paths
// are relative to the file's own folder; in memory they are ready to open.
type Profile struct {
	Bootstrap    string        `yaml:"bootstrap,omitempty"` // host:port, or several with commas between
	Control      string        `yaml:"control,omitempty"`   // the control API's URL
	CA           string        `yaml:"ca,omitempty"`        // empty for the system's authorities
	User         string        `yaml:"user,omitempty"`
	Password     record.Secret `yaml:"password,omitempty"`
	PasswordFile string        `yaml:"password_file,omitempty"`
	PasswordEnv  string        `yaml:"password_env,omitempty"`
	Token        record.Secret `yaml:"token,omitempty"` // logs in by OAUTHBEARER, in place of a password
	TokenFile    string        `yaml:"token_file,omitempty"`
	TokenEnv     string        `yaml:"token_env,omitempty"`
	Mechanism    string        `yaml:"mechanism,omitempty"` // empty for SCRAM-SHA-256
	Cert         string        `yaml:"cert,omitempty"`      // with Key, for mTLS
	Key          string        `yaml:"key,omitempty"`
	SourceKey    string        `yaml:"source_key,omitempty"` // signs what is produced: a file, or a KMS URI
	Source       string        `yaml:"source,omitempty"`     // whose key that is, if User is only its relay

	EndToEnd endtoend.Config `yaml:"end_to_end,omitempty"`
}

// LoadProfile reads a profile. The files that it names are read when they are needed.
func LoadProfile(path string) (*Profile, error) {
	p := new(Profile)
	if err := yamlfile.Read(path, p); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("cannot find the folder of %s: %w", path, err)
	}
	for _, file := range p.files() {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(folder, *file)
		}
	}
	return p, nil
}

func (p *Profile) files() []*string {
	files := []*string{&p.CA, &p.PasswordFile, &p.TokenFile, &p.Cert, &p.Key, &p.EndToEnd.Readers, &p.EndToEnd.Key, &p.EndToEnd.Sources}
	if !isURI(p.SourceKey) {
		files = append(files, &p.SourceKey)
	}
	return files
}

func (p *Profile) hasPassword() bool {
	return p.Password != "" || p.PasswordFile != "" || p.PasswordEnv != ""
}

func (p *Profile) hasToken() bool { return p.Token != "" || p.TokenFile != "" || p.TokenEnv != "" }

func (p *Profile) check() error {
	switch {
	case p.Bootstrap == "" && p.Control == "":
		return errors.New("the profile does not say where the gateway is\nhint: add \"bootstrap: HOST:PORT\"")
	case p.Password != "" && p.PasswordFile != "":
		return errors.New("the profile has both \"password\" and \"password_file\"\nhint: keep one of them")
	case p.Token != "" && p.TokenFile != "":
		return errors.New("the profile has both \"token\" and \"token_file\"\nhint: keep one of them")
	case p.PasswordEnv != "" && (p.Password != "" || p.PasswordFile != ""):
		return errors.New("the profile has \"password_env\" and another password\nhint: keep one of them")
	case p.TokenEnv != "" && (p.Token != "" || p.TokenFile != ""):
		return errors.New("the profile has \"token_env\" and another token\nhint: keep one of them")
	case p.hasPassword() && p.hasToken():
		return errors.New("the profile has both a password and a token\nhint: keep one of them")
	case p.hasPassword() && p.User == "":
		return errors.New("the profile has a password but no user\nhint: add \"user: NAME\"")
	case p.SourceKey != "" && p.SourceName() == "":
		return errors.New("the profile has a source key but does not say whose it is\nhint: add \"user: NAME\"")
	case (p.Cert == "") != (p.Key == ""):
		return errors.New(`the profile needs "cert" and "key" together, or neither`)
	}
	_, err := p.login("")
	return err
}

// Save writes the profile, password included, to a new file that only its owner can read.
func (p *Profile) Save(path string) error {
	text, err := p.marshal(filepath.Dir(path))
	if err == nil {
		err = smallfile.Create(path, text, 0o600)
	}
	switch {
	case errors.Is(err, os.ErrExist):
		return fmt.Errorf("cannot save the profile %s: %w\nhint: choose another name, or remove that file first", path, os.ErrExist)
	case err != nil:
		return fmt.Errorf("cannot save the profile %s: %w", path, err)
	}
	return nil
}

func (p *Profile) marshal(folder string) ([]byte, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	saved := *p
	for _, file := range saved.files() {
		if *file == "" {
			continue
		}
		if *file, err = filepath.Abs(*file); err != nil {
			return nil, err
		}
		if relative, err := filepath.Rel(folder, *file); err == nil && filepath.IsLocal(relative) {
			*file = filepath.ToSlash(relative)
		}
	}
	var document yaml.Node
	if err := document.Encode(saved); err != nil {
		return nil, err
	}
	// A Secret marshals as a placeholder. This is the one place that wants more.
	secrets := map[string]record.Secret{"password": p.Password, "token": p.Token}
	for i := 0; i < len(document.Content); i += 2 {
		if secret, ok := secrets[document.Content[i].Value]; ok {
			document.Content[i+1].SetString(secret.Reveal())
			document.Content[i+1].Style = yaml.DoubleQuotedStyle
		}
	}
	return yaml.Marshal(&document)
}

// TLS is the configuration for connections to the gateway and its control API.
func (p *Profile) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.CA != "" {
		pem, err := os.ReadFile(p.CA)
		if err != nil {
			return nil, fmt.Errorf(`cannot read the profile's "ca": %w`, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf(`cannot use the profile's "ca": %s holds no PEM certificate`, p.CA)
		}
	}
	if p.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(p.Cert, p.Key)
		if err != nil {
			return nil, fmt.Errorf(`cannot use the profile's "cert" and "key": %w`, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Secret returns the password, from the profile itself, or from the file or the
// variable that it names. It is empty if the profile has none.
func (p *Profile) Secret() (record.Secret, error) {
	return secretOr(p.Password, p.PasswordFile, p.PasswordEnv, "password")
}

// Bearer is to the token what Secret is to the password.
func (p *Profile) Bearer() (record.Secret, error) {
	return secretOr(p.Token, p.TokenFile, p.TokenEnv, "token")
}

func secretOr(inline record.Secret, path, variable, key string) (record.Secret, error) {
	switch value := os.Getenv(variable); {
	case variable != "" && value == "": // the name is not quoted, since it may be the secret, put there by mistake
		return "", fmt.Errorf("the variable that the profile's %q names is empty, or not set", key+"_env")
	case variable != "":
		return record.Secret(value), nil
	case path == "":
		return inline, nil
	}
	key += "_file"
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the profile's %q: %w", key, err)
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("cannot use the profile's %q: %s is empty", key, path)
	}
	return record.Secret(secret), nil
}

// Endpoint is how to reach the gateway's Kafka port, and log in.
func (p *Profile) Endpoint() (wire.Endpoint, error) {
	seeds, err := p.seeds()
	if err != nil {
		return wire.Endpoint{}, err
	}
	config, err := p.TLS()
	if err != nil {
		return wire.Endpoint{}, err
	}
	endpoint := wire.Endpoint{Seeds: seeds, TLS: config}
	if p.hasToken() {
		token, err := p.Bearer()
		endpoint.SASL = oauth.Auth{Token: token.Reveal()}.AsMechanism()
		return endpoint, err
	}
	if !p.hasPassword() {
		if p.Cert == "" {
			return wire.Endpoint{}, errors.New("the profile has no way to log in\n" +
				`hint: add "user" with "password" or "password_file", or "token" or "token_file", or "cert" and "key"`)
		}
		return endpoint, nil
	}
	password, err := p.Secret()
	if err != nil {
		return wire.Endpoint{}, err
	}
	endpoint.SASL, err = p.login(password)
	return endpoint, err
}

func (p *Profile) seeds() ([]string, error) {
	var seeds []string
	for seed := range strings.SplitSeq(p.Bootstrap, ",") {
		if seed = strings.TrimSpace(seed); seed == "" {
			continue
		}
		if host, port, err := net.SplitHostPort(seed); err != nil || host == "" || port == "" || strings.Contains(seed, "/") {
			return nil, fmt.Errorf("the profile's \"bootstrap\" holds %q, which is not an address\nhint: write HOST:PORT, with commas between several", seed)
		}
		seeds = append(seeds, seed)
	}
	if seeds == nil {
		return nil, errors.New("the profile does not name the gateway's Kafka port\nhint: add \"bootstrap: HOST:PORT\"")
	}
	return seeds, nil
}

func (p *Profile) login(password record.Secret) (sasl.Mechanism, error) {
	switch strings.ToUpper(cmp.Or(p.Mechanism, "SCRAM-SHA-256")) {
	case "SCRAM-SHA-256":
		return scram.Auth{User: p.User, Pass: password.Reveal()}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: p.User, Pass: password.Reveal()}.AsSha512Mechanism(), nil
	case "PLAIN":
		return plain.Auth{User: p.User, Pass: password.Reveal()}.AsMechanism(), nil
	}
	return nil, fmt.Errorf("the profile's \"mechanism\" is %q\nhint: use SCRAM-SHA-256, SCRAM-SHA-512 or PLAIN", p.Mechanism)
}

// SourceName is the name under which the profile signs. A user's name may go on to choose roles.
func (p *Profile) SourceName() string {
	user, _, _ := strings.Cut(p.User, "/")
	return cmp.Or(p.Source, user)
}
