package keystore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/weirproxy/weir/keymgmt/internal/provider"
)

// AdvanceWrapping implements provider.Rotator. It writes nothing: the key log
// tells every replica, and this one after a restart, how far to advance.
func (s *Store) AdvanceWrapping(_ context.Context, key string, atLeast int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := s.current().versions(key)
	if len(versions) == 0 {
		return 0, provider.ErrNoKey
	}
	s.advanced[key] = max(s.advanced[key], atLeast, slices.Max(versions))
	return s.advanced[key], nil
}

// PruneWrapping implements provider.Rotator.
func (s *Store) PruneWrapping(_ context.Context, key string, below int) error {
	s.mu.Lock()
	versions := s.current().versions(key)
	s.mu.Unlock()
	if len(versions) == 0 {
		return provider.ErrNoKey
	}
	if slices.Min(versions) >= below {
		return nil
	}
	return s.edit(func(c *contents) error {
		old := func(k wrappingKey) bool {
			name, version := provider.SplitName(k.name)
			return name == key && version <= below
		}
		first := slices.IndexFunc(c.wrapping, old)
		if first < 0 {
			return nil // another process went further
		}
		kept, err := c.derive(key, below)
		c.wrapping = slices.Insert(slices.DeleteFunc(c.wrapping, old), first, kept)
		return err
	})
}

// RotateSigning implements provider.Rotator.
func (s *Store) RotateSigning(context.Context) error {
	return s.edit(func(c *contents) error {
		key, err := newSigningKey()
		c.signing = append(c.signing, key)
		return err
	})
}

// AddLevel gives a level a wrapping key of its own.
func (s *Store) AddLevel(level string) error {
	return s.edit(func(c *contents) error {
		switch k := c.ofLevel(level); {
		case level == "" || len(level) > math.MaxUint8:
			return fmt.Errorf("a level's name has 1 to %d bytes", math.MaxUint8)
		case k != nil && k.name == "":
			return fmt.Errorf("it was copied without the level %q\nhint: copy it again from a keystore that has the level", level)
		case k != nil:
			return fmt.Errorf("the level %q has a wrapping key already", level)
		}
		c.wrapping = append(c.wrapping, newWrappingKey(level))
		return nil
	})
}

// CopyWithout writes a new keystore that can neither seal nor open some levels.
func (s *Store) CopyWithout(path string, levels []string) error {
	s.mu.Lock()
	c := *s.current()
	s.mu.Unlock()
	for _, level := range levels {
		if level == "" || c.ofLevel(level) == nil {
			return fmt.Errorf("the level %q has no wrapping key of its own, so every keystore opens it\nhint: \"weir keys add-level\" gives it one", level)
		}
		c.wrapping = slices.DeleteFunc(slices.Clone(c.wrapping), func(k wrappingKey) bool { return k.level == level })
		c.wrapping = append(c.wrapping, wrappingKey{level: level, secret: make([]byte, secretSize)})
	}
	file, err := encode(&c, s.passphrase(), defaultCost)
	if err == nil {
		err = writeNew(path, file)
	}
	if err != nil {
		return fmt.Errorf("cannot write the keystore %s: %w", path, err)
	}
	return nil
}

// edit changes the file as it is now, under a lock, since replicas may share it.
func (s *Store) edit(change func(*contents) error) error {
	if err := s.rewrite(change); err != nil {
		return fmt.Errorf("cannot change the keystore %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) rewrite(change func(*contents) error) error {
	path, err := filepath.EvalSymlinks(s.path) // or the old keys would stay behind the link
	if err != nil {
		return err
	}
	lock, err := lockedfile.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%w\nhint: Weir needs to write in the keystore's folder; if it may not, see \"weir keys tend\"", err)
	}
	defer lock.Close()
	if info, err := os.Stat(path); err == nil {
		keepOwner(lock, info)
	}
	file, err := readFile(path)
	if err != nil {
		return err
	}
	c, err := decode(file, s.passphrase())
	if err != nil {
		return err
	}
	if err := s.take(c); err != nil {
		return err
	}
	next := &contents{slices.Clone(c.signing), slices.Clone(c.wrapping), c.root}
	if err := change(next); err != nil {
		return err
	}
	if file, err = encode(next, s.passphrase(), defaultCost); err != nil {
		return err
	}
	if len(file) > maxFileSize {
		return errors.New("it would be over 1 MiB\nhint: move to a new keystore, as docs/keys.md says")
	}
	if err := replace(path, file); err != nil {
		return err
	}
	return s.take(next)
}

func (s *Store) take(c *contents) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.adopt(c)
}
