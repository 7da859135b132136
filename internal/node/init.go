package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/policies"
)

// What Init writes.
const (
	configFile     = "weir.yaml"
	keystoreFile   = "keystore.pem"
	firstAdminFile = "admin.credentials.json"
	profileFile    = "admin.yaml"
	policyDir      = "policy"
	tlsDir         = "tls"
	caFile         = tlsDir + "/ca.pem"
	caKeyFile      = tlsDir + "/ca.key"
	certFile       = tlsDir + "/server.pem"
	keyFile        = tlsDir + "/server.key"

	// stagingDir holds all of that until it is complete, and keeps a second Init out.
	stagingDir = ".weir-init"

	firstAdminName = "admin"

	publicFile  fs.FileMode = 0o644
	privateFile fs.FileMode = 0o600
)

// installation ends with the config, so a folder that has one has the rest.
var installation = []string{tlsDir, keystoreFile, policyDir, firstAdminFile, profileFile, configFile}

// InitOptions shape a new installation. What is left empty gets the config's default.
type InitOptions struct {
	Upstream []string
	// Hosts are names and addresses for the certificate, besides loopback's. Unless
	// the gateway listens on loopback, the first that is no wildcard is advertised.
	Hosts []string
	// Listen with port 0 has the gateway choose every port, the brokers' too.
	Listen, Control string
	// The keystore is locked with what PassphraseFile holds, or else with Passphrase,
	// which the config will then expect in $WEIR_PASSPHRASE.
	Passphrase     record.Secret
	PassphraseFile string
	TopicPrefix    string
	// Levels get wrapping keys of their own in the keystore.
	Levels []string
	// KMS, if set, holds the keys in place of a keystore.
	KMS   string
	Vault Vault
	// Keystore is copied in place of a new one, whose RSA key is slow to generate.
	Keystore string
}

// Initialized names, by absolute paths, what a user needs of a new installation.
type Initialized struct {
	Config, Profile, CA, Keystore string
	AdminPassword                 record.Secret
}

// Init makes a new installation in dir, which may exist and hold other files. It
// overwrites nothing, and if it fails it leaves nothing.
func Init(dir string, options InitOptions) (Initialized, error) {
	password := record.Secret(rand.Text())
	folder, err := filepath.Abs(dir)
	if err == nil {
		err = initialize(folder, options, password)
	}
	if err != nil {
		return Initialized{}, fmt.Errorf("cannot initialize %s: %w", dir, err)
	}
	made := Initialized{
		Config:        filepath.Join(folder, configFile),
		Profile:       filepath.Join(folder, profileFile),
		CA:            filepath.Join(folder, caFile),
		AdminPassword: password,
	}
	if options.KMS == "" {
		made.Keystore = filepath.Join(folder, keystoreFile)
	}
	return made, nil
}

func initialize(dir string, options InitOptions, password record.Secret) error {
	config, err := options.config()
	if err != nil {
		return err
	}
	if options.PassphraseFile != "" {
		if options.Passphrase, err = config.Keys.Passphrase(); err != nil {
			return err
		}
	}
	return install(dir, func(stage string) error {
		if err := writeCertificates(stage, options.certificateHosts(config), time.Now()); err != nil {
			return err
		}
		if err := options.makeKeys(filepath.Join(stage, keystoreFile), config.Keys); err != nil {
			return err
		}
		if err := policies.WriteStarter(filepath.Join(stage, policyDir)); err != nil {
			return err
		}
		if err := writeFirstAdmin(filepath.Join(stage, firstAdminFile), password); err != nil {
			return err
		}
		profile := client.Profile{
			Bootstrap: options.reachedAt(config.Gateway.Listen),
			Control:   "https://" + options.reachedAt(config.Control.Listen),
			CA:        filepath.Join(stage, caFile),
			User:      firstAdminName,
			Password:  password,
		}
		if err := profile.Save(filepath.Join(stage, profileFile)); err != nil {
			return err
		}
		return writeConfig(filepath.Join(stage, configFile), config)
	})
}

// install has write fill a staging folder, and then moves the installation into dir.
func install(dir string, write func(stage string) error) (err error) {
	existing := dir
	for !exists(existing) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
	}
	defer func() {
		for made := dir; err != nil && made != existing; made = filepath.Dir(made) {
			_ = os.Remove(made) // a folder that someone else has filled meanwhile stays
		}
	}()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	stage := filepath.Join(dir, stagingDir)
	if err := os.Mkdir(stage, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another \"weir init\" is at work there, or was killed\nhint: if none is running, remove %s", stage)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()

	for _, name := range installation {
		if exists(filepath.Join(dir, name)) {
			return fmt.Errorf("it already holds %q, and nothing is ever overwritten\nhint: choose another folder", name)
		}
	}
	if err := write(stage); err != nil {
		return err
	}
	for i, name := range installation {
		if !exists(filepath.Join(stage, name)) {
			continue // a KMS needs no keystore
		}
		if err := os.Rename(filepath.Join(stage, name), filepath.Join(dir, name)); err != nil {
			for _, moved := range installation[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, moved)))
			}
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (o InitOptions) makeKeys(keystore string, k Keys) error {
	if o.KMS != "" {
		ctx := context.Background() // each call to a KMS has its own deadline
		provider, err := k.Open(ctx)
		if err != nil {
			return err
		}
		return keymgmt.PrepareKMS(ctx, provider)
	}
	err := o.writeKeystore(keystore)
	for _, level := range o.Levels {
		if err == nil {
			err = keymgmt.AddLevel(keystore, o.Passphrase, level)
		}
	}
	return err
}

func (o InitOptions) writeKeystore(path string) error {
	if o.Keystore == "" {
		return keymgmt.CreateKeystore(path, o.Passphrase)
	}
	keystore, err := readSmallFile(o.Keystore)
	if err != nil {
		return err
	}
	return smallfile.Create(path, keystore, privateFile)
}

func writeFirstAdmin(path string, password record.Secret) error {
	credentials, err := login.NewCredentials(password)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(firstAdmin{Version: firstAdminVersion, Name: firstAdminName, Credentials: credentials}, "", "  ")
	if err != nil {
		return err
	}
	return smallfile.Create(path, append(text, '\n'), privateFile)
}
