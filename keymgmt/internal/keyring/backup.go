package keyring

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const backupVersion = 1

// A backup is all that opening every record takes, with no need of the provider.
type backup struct {
	Version int              `json:"version"`
	Time    time.Time        `json:"time"`
	Era     int64            `json:"era"`
	Root    []byte           `json:"root"`
	Signers []signing.Public `json:"signers"`
	// Closed keeps a keystore that was restored with it from going back to deleted versions.
	Closed map[string]int `json:"closed"`
	// Apart lists the levels that have wrapping keys of their own.
	Apart []string `json:"apart"`
	// Keys are each a description followed by the key.
	Keys         [][]byte             `json:"keys"`
	Destructions []header.Destruction `json:"destructions"`
}

// Exported says what a backup holds.
type Exported struct {
	Keys int
	// Lost lists the keys that were left out because the provider can no longer unwrap them.
	Lost []KeyInfo
}

// Export returns a backup in the clear.
func (r *Ring) Export(ctx context.Context, skipLost bool) (text []byte, done Exported, err error) {
	if err := r.Refresh(ctx); err != nil {
		return nil, done, err
	}
	lost, err := r.lostKeys(ctx)
	if err != nil {
		return nil, done, err
	}
	if len(lost) > 0 && !skipLost {
		return nil, done, fmt.Errorf("the key provider can no longer unwrap %s\n"+
			"hint: restore the wrapping key; if it is gone for good, pass --skip-lost, or run \"weir keys give-up\"", plural.Of(len(lost), "key"))
	}
	b := backup{Version: backupVersion, Time: r.now(), Root: r.root(), Signers: r.Trusted.Keys()}
	var keys []*dataKey
	r.mu.RLock()
	for _, s := range r.streams {
		keys = append(keys, s.keys...)
	}
	r.mu.RUnlock()
	for _, k := range keys {
		if k.Scope.Purpose == rootPurpose || lost[k] {
			continue
		}
		secret, _, err := r.secretOf(ctx, k)
		switch {
		case errors.Is(err, ErrDestroyed):
			continue
		case errors.Is(err, ErrNoLevel):
			return nil, done, fmt.Errorf("key %s: %w\nhint: export through a gateway that holds every level", k.ID, err)
		case err != nil:
			return nil, done, fmt.Errorf("cannot unwrap key %s: %w", k.ID, err)
		}
		binding, _ := k.Binding() // it was read from those bytes
		b.Keys = append(b.Keys, append(binding, secret...))
	}
	// After the keys, so that each one that was left out is accounted for.
	r.mu.RLock()
	b.Era, b.Closed = r.restoration.Era, maps.Clone(r.closed)
	for level := range r.usedFor {
		if r.standsApart(level) {
			b.Apart = append(b.Apart, level)
		}
	}
	for _, o := range r.orders {
		b.Destructions = append(b.Destructions, o.Destruction)
	}
	for k := range lost {
		info := r.describeKey(k, false)
		info.State = "lost"
		done.Lost = append(done.Lost, info)
	}
	r.mu.RUnlock()
	done.Keys = len(b.Keys)
	text, err = json.Marshal(b)
	return text, done, err
}

func parseBackup(text []byte) (b backup, byLevel map[string][]clearKey, err error) {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if strict.Decode(&b) != nil || b.Version != backupVersion || len(b.Root) < secretSize {
		return b, nil, seal.ErrNewer
	}
	byLevel = map[string][]clearKey{}
	for _, stored := range b.Keys {
		cut := max(len(stored)-seal.KeySize, 0)
		d, ok := header.ParseBinding(stored[:cut])
		if !ok {
			return b, nil, seal.ErrNewer
		}
		byLevel[d.Scope.Level()] = append(byLevel[d.Scope.Level()], clearKey{d, stored[cut:]})
	}
	return b, byLevel, nil
}

// Imported says what an import did.
type Imported struct {
	Exported time.Time
	// Destroyed counts the keys that were left out because the log has since destroyed them.
	Keys, Destroyed int
	// Cancelled lists the destructions that were pending, and whose cancellation may have been lost.
	Cancelled []Destruction
}

// Import implements keymgmt.Import. Until its last entry is written, a log that was
// refused as short still is, and it may be run again.
func Import(ctx context.Context, c Config, user string, text []byte) (Imported, error) {
	b, byLevel, err := parseBackup(text)
	if err != nil {
		return Imported{}, err
	}
	r, err := newRing(ctx, c)
	if err != nil {
		return Imported{}, err
	}
	if err := r.adopt(ctx, &b); err != nil {
		return Imported{}, err
	}
	whole := r.provenWhole(ctx)
	if err := r.prepareWrapping(ctx, &b, slices.Collect(maps.Keys(byLevel))); err != nil {
		return Imported{}, err
	}
	done := Imported{Exported: b.Time}
	if done.Cancelled, err = r.restoreOrders(ctx, b.Destructions); err != nil {
		return done, err
	}
	if !whole {
		cancelled, err := r.cancelPending(ctx, user)
		if err != nil {
			return done, err
		}
		done.Cancelled = append(done.Cancelled, cancelled...)
	}
	root, err := r.rootAsKey()
	if err != nil {
		return done, err
	}
	if r.rootKey != nil {
		root.Description = r.rootKey.Description
	}
	byLevel[""] = append(byLevel[""], root)
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		all := len(byLevel[level])
		keys := slices.DeleteFunc(byLevel[level], func(k clearKey) bool { return r.known(k.ID) != nil && !r.known(k.ID).live() })
		if err := r.store(ctx, level, keys); err != nil {
			return done, err
		}
		done.Destroyed += all - len(keys)
	}
	if err := r.retireLostCatalogKey(ctx); err != nil {
		return done, err
	}
	done.Keys = len(b.Keys) - done.Destroyed
	return done, r.acceptAsItIs(ctx, user, b.Era)
}

// adopt reads the log with the backup's signers trusted, and writes nothing unless the
// two belong together.
func (r *Ring) adopt(ctx context.Context, b *backup) error {
	for _, p := range b.Signers {
		if err := r.Trusted.Trust(p); err != nil {
			return err
		}
	}
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	related := slices.ContainsFunc(b.Signers, func(p signing.Public) bool { return r.hasSigned[p.ID()] })
	if len(r.keys) > 0 && !related {
		root, err := r.storedRoot(ctx)
		related = err == nil && bytes.Equal(root, b.Root)
	}
	if !related && (len(r.keys) > 0 || len(r.chain) == 0 && r.foreign > 0) {
		return errors.New("the topic of key headers is another installation's\nhint: check the backup, upstream.brokers and upstream.topic_prefix")
	}
	r.root = func() []byte { return b.Root }
	if s, recorded := r.newestSigner(); recorded && len(r.Trusted.Keys()) > 1 {
		return r.writeAs(ctx, s, &header.Signers{Act: r.act(""), Keys: r.Trusted.Keys()})
	}
	return nil
}

// prepareWrapping points every level to this provider, which may be a new one.
func (r *Ring) prepareWrapping(ctx context.Context, b *backup, levels []string) error {
	homes, lacking, err := r.findHomes(ctx, levels)
	if err != nil {
		return err
	}
	for _, level := range b.Apart {
		if homes[level] == "" && slices.Contains(levels, level) {
			lacking = append(lacking, level)
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("the key provider has no wrapping key for the level %q\nhint: \"weir keys add-level\" gives a keystore one", lacking[0])
	}
	e := &header.Wrapping{Act: r.act(""), Homes: homes, Closed: map[string]int{}}
	for _, key := range homes {
		if e.Closed[key], err = r.advance(ctx, key, b.Closed[key]); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return r.write(ctx, e)
}
