package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// Keys names the key provider, and says how long keys last.
type Keys struct {
	Keystore       string `yaml:"keystore"`
	PassphraseFile string `yaml:"passphrase_file"`
	PassphraseEnv  string `yaml:"passphrase_env"`
	KMS            string `yaml:"kms"`
	Vault          Vault  `yaml:"vault"`
	// Former is the provider that "weir keys rewrap" moves the keys away from.
	Former KeyProvider `yaml:"former"`

	RotateAfter        time.Duration `yaml:"rotate_after"`
	RotateAfterRecords uint64        `yaml:"rotate_after_records"`
	CacheFor           time.Duration `yaml:"cache_for"`
	CheckEvery         time.Duration `yaml:"check_every"`
	LeastGrace         time.Duration `yaml:"least_grace"`
}

// A KeyProvider is a KMS, or else a keystore.
type KeyProvider struct {
	Keystore       string `yaml:"keystore"`
	PassphraseFile string `yaml:"passphrase_file"`
	PassphraseEnv  string `yaml:"passphrase_env"`
	KMS            string `yaml:"kms"`
	Vault          Vault  `yaml:"vault"`
}

// Vault says where a hashivault:// key is. What is empty comes from the environment.
type Vault struct {
	Address   string `yaml:"address"`
	TokenFile string `yaml:"token_file"`
	Transit   string `yaml:"transit"`
	KV        string `yaml:"kv"`
}

var defaultKeys = Keys{
	Keystore: keystoreFile, RotateAfter: 30 * 24 * time.Hour, RotateAfterRecords: 1 << 32, CacheFor: time.Hour, CheckEvery: time.Minute,
}

func (k *Keys) paths() []*string {
	return []*string{&k.Keystore, &k.PassphraseFile, &k.Vault.TokenFile, &k.Former.Keystore, &k.Former.PassphraseFile, &k.Former.Vault.TokenFile}
}

func (k Keys) provider() KeyProvider {
	return KeyProvider{k.Keystore, k.PassphraseFile, k.PassphraseEnv, k.KMS, k.Vault}
}

func (k Keys) check(p *problems) {
	k.provider().check(p, "keys")
	if k.KMS != "" && filepath.Base(k.Keystore) != keystoreFile && k.Keystore != "" {
		p.add("keys", `has both "kms" and "keystore"`, "to move from a keystore, name it in keys.former.keystore")
	}
	if former := k.Former; former != (KeyProvider{}) {
		former.check(p, "keys.former")
		if former.KMS == k.KMS && (k.KMS != "" || former.Keystore == k.Keystore) {
			p.add("keys.former", "names the same provider as keys", "give the new keystore or KMS key another name")
		}
	}
	atLeast(p, "keys.rotate_after", k.RotateAfter, time.Second)
	atLeast(p, "keys.rotate_after_records", k.RotateAfterRecords, 1)
	atLeast(p, "keys.cache_for", k.CacheFor, time.Second)
	atLeast(p, "keys.check_every", k.CheckEvery, time.Second)
	atLeast(p, "keys.least_grace", k.LeastGrace, 0)
}

func (k KeyProvider) check(p *problems, section string) {
	switch {
	case k.KMS == "":
		p.notEmpty(section+".keystore", k.Keystore)
	case !strings.Contains(k.KMS, "://"):
		p.add(section+".kms", "is not a URI", "write hashivault://NAME, or SCHEME://KEY for a plug-in")
	case k.PassphraseFile != "" || k.PassphraseEnv != "":
		p.add(section, `has both "kms" and a keystore's passphrase`, "to move from a keystore, put it and its passphrase under keys.former")
	}
	if k.Vault != (Vault{}) && !strings.HasPrefix(k.KMS, "hashivault://") {
		p.add(section+".vault", "is set, but no key in Vault is named", "add \"kms: hashivault://NAME\" beside it")
	}
	if k.PassphraseFile != "" && k.PassphraseEnv != "" {
		p.add(section, `has both "passphrase_file" and "passphrase_env"`, "keep one of them")
	}
	p.variable(section+".passphrase_env", k.PassphraseEnv)
}

// Passphrase returns the keystore's passphrase, which is empty if the config names none.
func (k Keys) Passphrase() (record.Secret, error) { return k.provider().passphrase("keys") }

func (k KeyProvider) passphrase(section string) (record.Secret, error) {
	return readSecret(section+".passphrase", k.PassphraseFile, k.PassphraseEnv)
}

// Open opens the key provider.
func (k Keys) Open(ctx context.Context) (keymgmt.Provider, error) {
	return k.provider().open(ctx, "keys")
}

func (k KeyProvider) open(ctx context.Context, section string) (keymgmt.Provider, error) {
	if v := k.Vault; k.KMS != "" {
		token := func() (record.Secret, error) { return readSecret(section+".vault.token", v.TokenFile, "") }
		return keymgmt.OpenKMS(ctx, k.KMS, keymgmt.VaultSettings{Address: v.Address, Token: token, Transit: v.Transit, KV: v.KV})
	}
	passphrase, err := k.passphrase(section)
	if err != nil {
		return nil, err
	}
	return keymgmt.OpenKeystore(k.Keystore, passphrase)
}

// Keyring opens the key providers, and returns a keyring's config but for its log.
func (k Keys) Keyring(ctx context.Context) (keymgmt.Config, error) {
	provider, err := k.Open(ctx)
	if err != nil {
		return keymgmt.Config{}, err
	}
	return k.keyringOf(ctx, provider)
}

func (k Keys) keyringOf(ctx context.Context, provider keymgmt.Provider) (c keymgmt.Config, err error) {
	c = keymgmt.Config{
		Provider: provider, MaxAge: k.RotateAfter, MaxUses: k.RotateAfterRecords, CacheFor: k.CacheFor, CheckEvery: k.CheckEvery, LeastGrace: k.LeastGrace,
	}
	if k.Former != (KeyProvider{}) {
		c.Former, err = k.Former.open(ctx, "keys.former")
	}
	for _, p := range []keymgmt.Provider{c.Provider, c.Former} {
		if anchor, ok := p.(keymgmt.Anchor); ok {
			c.Anchors = append(c.Anchors, anchor)
		}
	}
	return c, err
}

func (n *Node) openProvider(ctx context.Context) (err error) {
	n.provider, err = n.config.Keys.Open(ctx)
	return err
}

// openCatalog opens the keys, and the catalog that is sealed under them.
func (n *Node) openCatalog(ctx context.Context) error {
	c := n.config
	keys, err := c.Keys.keyringOf(ctx, n.provider)
	if err != nil {
		return err
	}
	catalog := journal.Config{HeadFile: filepath.Join(c.StateDir, "head"), Anchors: keys.Anchors, Events: n.emit, Committed: n.auditChange}
	keys.Events, keys.Anchors = n.emit, append([]keymgmt.Anchor{keymgmt.FolderAnchor(c.StateDir)}, keys.Anchors...)
	s := State{Cluster: n.cluster}
	if err := s.open(ctx, c, keys, catalog); err != nil {
		return err
	}
	n.keys, n.journal = s.Keys, s.Journal
	if err := n.journal.Anchor(ctx); err != nil {
		return err
	}
	n.run(func(ctx context.Context) {
		if err := n.journal.Follow(ctx); err != nil {
			n.fail(err)
		}
	})
	return nil
}

// tendKeys destroys nothing without a lease: a cancellation may be among what this
// replica cannot read.
func (n *Node) tendKeys(context.Context) error {
	n.run(n.journal.NoteDestructions)
	n.run(func(ctx context.Context) {
		if err := n.keys.Run(ctx, n.lease.Held); err != nil {
			n.fail(fmt.Errorf("cannot follow the keys: %w", err))
		}
	})
	return nil
}

var errNoKeystore = errors.New("the config names a KMS, which has a wrapping key for every level\nhint: its own access rules decide which levels a gateway has")

// AddLevel gives a level a wrapping key of its own in the keystore.
func (k Keys) AddLevel(level string) error {
	passphrase, err := k.ownPassphrase()
	if err != nil {
		return err
	}
	return keymgmt.AddLevel(k.Keystore, passphrase, level)
}

// CopyKeystore writes a keystore, with the same passphrase, that lacks some levels.
func (k Keys) CopyKeystore(path string, without []string) error {
	passphrase, err := k.ownPassphrase()
	if err != nil {
		return err
	}
	return keymgmt.CopyKeystore(k.Keystore, path, passphrase, without)
}

func (k Keys) ownPassphrase() (record.Secret, error) {
	if k.KMS != "" {
		return "", errNoKeystore
	}
	return k.Passphrase()
}
