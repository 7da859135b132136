package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// Keys names the key provider, and says when data keys rotate.
type Keys struct {
	Keystore           string        `yaml:"keystore"`
	PassphraseFile     string        `yaml:"passphrase_file"`
	PassphraseEnv      string        `yaml:"passphrase_env"`
	RotateAfter        time.Duration `yaml:"rotate_after"`
	RotateAfterRecords uint64        `yaml:"rotate_after_records"`
}

func (k Keys) check(p *problems) {
	p.notEmpty("keys.keystore", k.Keystore)
	if k.PassphraseFile != "" && k.PassphraseEnv != "" {
		p.add("keys", `has both "passphrase_file" and "passphrase_env"`, "keep one of them")
	}
	p.variable("keys.passphrase_env", k.PassphraseEnv)
	atLeast(p, "keys.rotate_after", k.RotateAfter, time.Second)
	atLeast(p, "keys.rotate_after_records", k.RotateAfterRecords, 1)
}

// Passphrase returns the keystore's passphrase, which is empty if the config names none.
func (k Keys) Passphrase() (record.Secret, error) {
	return readSecret("keys.passphrase", k.PassphraseFile, k.PassphraseEnv)
}

// Open opens the key provider.
func (k Keys) Open(context.Context) (keymgmt.Provider, error) {
	passphrase, err := k.Passphrase()
	if err != nil {
		return nil, err
	}
	return keymgmt.OpenKeystore(k.Keystore, passphrase)
}

// openCatalog opens the keys, and the catalog that is sealed under them.
func (n *Node) openCatalog(ctx context.Context) error {
	c := n.config
	keysLog, err := n.openLog(ctx, keysTopic)
	if err != nil {
		return err
	}
	n.keys, err = keymgmt.Open(ctx, keymgmt.Config{
		Provider: n.provider, Log: keysLog, Events: n.emit, MaxAge: c.Keys.RotateAfter, MaxUses: c.Keys.RotateAfterRecords,
	})
	if err != nil {
		return err
	}
	catalogLog, err := n.openLog(ctx, catalogTopic)
	if err != nil {
		return err
	}
	n.journal, err = journal.Open(ctx, journal.Config{Log: catalogLog, Keys: n.keys, HeadFile: filepath.Join(c.StateDir, "head"), Events: n.emit})
	if err != nil {
		return err
	}
	n.run(func(ctx context.Context) {
		if err := n.journal.Follow(ctx); err != nil {
			n.fail(err)
		}
	})
	return nil
}

var defaultKeys = Keys{Keystore: keystoreFile, RotateAfter: 30 * 24 * time.Hour, RotateAfterRecords: 1 << 32}

func (k *Keys) paths() []*string { return []*string{&k.Keystore, &k.PassphraseFile} }

func (n *Node) openProvider(ctx context.Context) (err error) {
	n.provider, err = n.config.Keys.Open(ctx)
	return err
}

// tendKeys starts what needs the control service.
func (n *Node) tendKeys(context.Context) error { return nil } // SCAFFOLD
