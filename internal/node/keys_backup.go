package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	// BackupPassphraseVariable holds a backup's passphrase if no file does.
	BackupPassphraseVariable = "WEIR_BACKUP_PASSPHRASE"
	maxBackup                = 1 << 30
)

// BackupPassphrase reads a file, or without one the variable.
func BackupPassphrase(file string) (record.Secret, error) {
	if file != "" {
		return readSecret("passphrase", file, "")
	}
	if passphrase := os.Getenv(BackupPassphraseVariable); passphrase != "" {
		return record.Secret(passphrase), nil
	}
	return "", errors.New("a backup has a passphrase, and none was given\nhint: pass --passphrase-file FILE, or set " + BackupPassphraseVariable)
}

// SaveBackup writes what fetch returns to a new file, whole or not at all. It makes sure of
// the place first, so that no keys are exported in vain.
func SaveBackup(path string, fetch func() ([]byte, error)) error {
	if exists(path) {
		return fmt.Errorf("%s exists, and a backup overwrites nothing\nhint: choose another name", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".backup-*") // with mode 0600
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer func() { _, _ = f.Close(), os.Remove(f.Name()) }() // only tidiness depends on it
	backup, err := fetch()
	if err != nil {
		return err
	}
	_, err = f.Write(backup)
	if err = errors.Join(err, f.Sync()); err == nil && !exists(path) {
		err = os.Rename(f.Name(), path)
	} else if err == nil {
		err = os.ErrExist
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// ImportKeys restores a backup, with no gateway.
func ImportKeys(ctx context.Context, c *Config, path string, passphrase record.Secret) (done keymgmt.Imported, err error) {
	file, err := readBackup(path)
	if err == nil {
		err = c.withKeyLog(ctx, func(keys keymgmt.Config) (err error) {
			done, err = keymgmt.Import(ctx, keys, localUser(), file, passphrase)
			return err
		})
	}
	if err != nil {
		return done, fmt.Errorf("cannot import %s: %w", path, err)
	}
	return done, nil
}

func readBackup(path string) ([]byte, error) {
	backup, err := smallfile.Read(path, maxBackup)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return nil, errors.New("the file is over 1 GiB, so it is not a backup of keys")
	}
	return backup, err
}

// AcceptLostKeys lets gateways start on a key log that is short, and returns the
// destructions that it cancelled.
func AcceptLostKeys(ctx context.Context, c *Config) (cancelled []keymgmt.Destruction, err error) {
	err = c.withKeyLog(ctx, func(keys keymgmt.Config) (err error) {
		cancelled, err = keymgmt.AcceptLoss(ctx, keys, localUser())
		return err
	})
	return cancelled, err
}

// withKeyLog is for recovery. A running replica would not take that up, and would go on
// sealing under keys that are lost at its restart.
func (c *Config) withKeyLog(ctx context.Context, use func(keymgmt.Config) error) error {
	keys, cluster, err := c.reachKeys(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	leases, err := cluster.Log(ctx, c.Upstream.TopicPrefix+leasesTopic, true)
	if err != nil {
		return err
	}
	if err := journal.AwaitVacancy(ctx, leases); err != nil {
		return err
	}
	if keys.Log, err = cluster.Log(ctx, c.Upstream.TopicPrefix+keysTopic, false); err != nil {
		return err
	}
	return use(keys)
}

// TendKeys does once what a gateway does by itself, for one that may not change its keystore.
func TendKeys(ctx context.Context, c *Config) error {
	s, err := OpenState(ctx, c)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Keys.Tend(ctx)
}

// localUser names, for the audit log, whoever acts with the key provider in place of a login.
func localUser() string {
	name := fmt.Sprint(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return "local:" + name
}
