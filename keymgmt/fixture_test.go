package keymgmt_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// copyOf copies a keystore, since the life cycle rewrites it.
func copyOf(t testing.TB, path string) string {
	own := filepath.Join(t.TempDir(), "keystore.pem")
	check(t, os.WriteFile(own, must(os.ReadFile(path)), 0o600))
	return own
}

func ownKeystore(t testing.TB) string { return copyOf(t, "testdata/keystore.pem") }

func at(path string) keymgmt.Provider { return must(keymgmt.OpenKeystore(path, "")) }

var otherKeystoreFile = sync.OnceValue(func() []byte {
	path := filepath.Join(must(os.MkdirTemp("", "keystore")), "keystore.pem")
	defer os.RemoveAll(filepath.Dir(path)) //nolint:errcheck // only tidiness depends on it
	must(0, keymgmt.CreateKeystore(path, ""))
	return must(os.ReadFile(path))
})

// otherKeystore shares no key with ownKeystore.
func otherKeystore(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "keystore.pem")
	check(t, os.WriteFile(path, otherKeystoreFile(), 0o600))
	return path
}

func subjectKey(t testing.TB, ring *keymgmt.Keyring, stream record.ID, name string) *seal.Key {
	return must(ring.SubjectKeys(t.Context(), stream, []keymgmt.Subject{{Name: []byte(name)}}))[0]
}

func wantOpen(t testing.TB, ring *keymgmt.Keyring, keys ...*seal.Key) {
	t.Helper()
	for _, key := range keys {
		if found, err := ring.Lookup(t.Context(), key.ID(), true); err != nil || !opens(found, key) {
			t.Fatalf("%v does not open: %v", key, err)
		}
	}
}

func wantRefused(t testing.TB, ring *keymgmt.Keyring, why error, keys ...*seal.Key) {
	t.Helper()
	check(t, ring.Refresh(t.Context()))
	for _, key := range keys {
		_, cached := ring.Key(key.ID())
		if _, err := ring.Lookup(t.Context(), key.ID(), true); cached || !errors.Is(err, why) {
			t.Fatalf("%v: cached: %v; got %v, want %v", key, cached, err, why)
		}
	}
}

func stateOf(t testing.TB, ring *keymgmt.Keyring, order record.ID) string {
	check(t, ring.Refresh(t.Context()))
	for _, d := range ring.Inventory().Destructions {
		if d.ID == order {
			return d.State
		}
	}
	return "unknown"
}

// running has the ring do its work in the background until the test ends.
func running(t testing.TB, ring *keymgmt.Keyring) {
	var run sync.WaitGroup
	run.Go(func() {
		if err := ring.Run(t.Context(), func() bool { return true }); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(run.Wait)
}

// A steppedProvider calls step before and after whatever changes or uses a wrapping key.
// If step fails afterwards, the call has taken effect unknown to its caller.
type steppedProvider struct {
	keymgmt.Provider
	step func() error
}

func stepped(step, call func() error) error {
	if err := step(); err != nil {
		return err
	}
	if err := call(); err != nil {
		return err
	}
	return step()
}

func (p steppedProvider) Wrap(ctx context.Context, level string, key, binding []byte) (name string, wrapped []byte, err error) {
	err = stepped(p.step, func() (err error) {
		name, wrapped, err = p.Provider.Wrap(ctx, level, key, binding)
		return err
	})
	return name, wrapped, err
}

func (p steppedProvider) AdvanceWrapping(ctx context.Context, key string, atLeast int) (version int, err error) {
	err = stepped(p.step, func() (err error) {
		version, err = p.Provider.(keymgmt.Rotator).AdvanceWrapping(ctx, key, atLeast)
		return err
	})
	return version, err
}

func (p steppedProvider) PruneWrapping(ctx context.Context, key string, below int) error {
	return stepped(p.step, func() error { return p.Provider.(keymgmt.Rotator).PruneWrapping(ctx, key, below) })
}

func (p steppedProvider) RotateSigning(context.Context) error { return errors.ErrUnsupported }

type steppedLog struct {
	record.Log
	step func() error
}

func (l steppedLog) Append(ctx context.Context, key, value []byte) (offset int64, err error) {
	err = stepped(l.step, func() (err error) {
		offset, err = l.Log.Append(ctx, key, value)
		return err
	})
	return offset, err
}
