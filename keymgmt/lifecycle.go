package keymgmt

import (
	"context"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/keyring"
	"github.com/weirproxy/weir/keymgmt/internal/keystore"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var (
	// ErrNoKeys reports a Selection that picks no key.
	ErrNoKeys = keyring.ErrNoKeys
	// ErrTooLate reports a destruction that can no longer be cancelled.
	ErrTooLate = keyring.ErrTooLate
)

type (
	// An Inventory describes the keys and their destructions.
	Inventory = keyring.Inventory
	// A Selection picks keys to destroy: a subject's, or a stream's, or some of its epochs, or the lost ones.
	Selection = keyring.Selection
	// Exported says what a backup holds.
	Exported = keyring.Exported
	// A KeyInfo describes one data key.
	KeyInfo = keyring.KeyInfo
	// A Destruction describes an order to destroy keys.
	Destruction = keyring.Destruction
	// Imported says what an import did.
	Imported = keyring.Imported
)

// Run does a gateway's work in the background until ctx ends: it follows the log,
// anchors it, renews cached keys and the provider's login, and calls Tend and Check.
// It calls those two only while current says that nothing is being kept from this
// replica. It rides out faults. An error means that the gateway must stop.
func (k *Keyring) Run(ctx context.Context, current func() bool) error {
	return k.ring.Run(ctx, current)
}

// RunReadOnly is Run for another installation's keys. It renews and expires cached keys,
// and renews the provider's login. It changes neither the log, nor an anchor, nor a key.
func (k *Keyring) RunReadOnly(ctx context.Context) error { return k.ring.RunReadOnly(ctx) }

// Tend does what the log asks for: it destroys keys whose grace period is over, rewraps
// the survivors, and deletes old wrapping keys at the provider. For a keystore, that
// rewrites the file. Any number of replicas may do so at once, or stop at any point.
func (k *Keyring) Tend(ctx context.Context) error { return k.ring.Tend(ctx) }

// Check takes up keys that were rotated at the provider. It deletes none.
func (k *Keyring) Check(ctx context.Context) error { return k.ring.Check(ctx) }

// Checked is when the key provider last gave its signing keys, for which Check asks it.
func (k *Keyring) Checked() time.Time { return time.Unix(k.ring.Checked.Load(), 0) }

// Inventory describes the keys as far as this replica has read.
func (k *Keyring) Inventory() Inventory { return k.ring.Inventory() }

// Rotate ends the sealing under the streams' keys, on each replica as soon as it has read
// the entry. The zero stream stands for Weir's own logs.
func (k *Keyring) Rotate(ctx context.Context, streams ...record.ID) error {
	return k.ring.Rotate(ctx, streams...)
}

// RotateSigning makes a new signing key, has every replica give up its old one, and
// returns the new one's id. What the old ones signed still verifies.
func (k *Keyring) RotateSigning(ctx context.Context, user string) (string, error) {
	return k.ring.RotateSigning(ctx, user)
}

// Rewrap puts every key under a new version of its level's wrapping key at
// Config.Provider, and deletes the older ones, at Config.Former too. It returns the
// levels that it left, because that provider lacks them.
func (k *Keyring) Rewrap(ctx context.Context, user string) (lacking []string, err error) {
	return k.ring.Rewrap(ctx, user)
}

// Select returns, by stream, the keys that Destroy would take now.
func (k *Keyring) Select(ctx context.Context, s Selection) (map[record.ID][]seal.KeyID, error) {
	return k.ring.Select(ctx, s)
}

// Destroy orders keys destroyed after a grace period, and returns the order's id. They
// seal nothing from now on, and open until then.
func (k *Keyring) Destroy(ctx context.Context, user string, s Selection, grace time.Duration) (record.ID, error) {
	return k.ring.Destroy(ctx, user, s, grace)
}

// LeastGrace returns Config.LeastGrace.
func (k *Keyring) LeastGrace() time.Duration { return k.ring.LeastGrace() }

// Cancel withdraws an order of Destroy.
func (k *Keyring) Cancel(ctx context.Context, user string, order record.ID) error {
	return k.ring.Cancel(ctx, user, order)
}

// Export returns a file that holds every key that is not destroyed. With the passphrase
// it opens their records, whatever becomes of the provider. A key that the provider can
// no longer unwrap is an error, unless skipLost.
func (k *Keyring) Export(ctx context.Context, passphrase record.Secret, skipLost bool) (file []byte, done Exported, err error) {
	text, done, err := k.ring.Export(ctx, skipLost)
	defer clear(text)
	if err == nil {
		file, err = keystore.LockBackup(text, passphrase)
	}
	if err != nil {
		return nil, Exported{}, fmt.Errorf("cannot export the keys: %w", err)
	}
	return file, done, nil
}

// Import writes a backup's keys to a log, which may be empty, short or whole, under
// c.Provider, which may be a new one. It brings back no key that the log has destroyed.
// Unless c.Anchors show the log to be whole, it cancels every pending destruction. No
// replica may be running.
func Import(ctx context.Context, c Config, user string, file []byte, passphrase record.Secret) (Imported, error) {
	text, err := keystore.UnlockBackup(file, passphrase)
	if err != nil {
		return Imported{}, err
	}
	defer clear(text)
	return keyring.Import(ctx, c.ring(), user, text)
}

// AcceptLoss makes replicas accept a log that is short. What was sealed under the
// missing keys then looks planted. It cancels every pending destruction, and returns them.
func AcceptLoss(ctx context.Context, c Config, user string) (cancelled []Destruction, err error) {
	return keyring.AcceptLoss(ctx, c.ring(), user)
}
