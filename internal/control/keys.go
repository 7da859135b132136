package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/keymgmt"
)

const minBackupPassphrase = 12 // characters

func init() {
	route(map[string]handler{
		"GET /v1/keys": asked(func(c *caller, r *http.Request) (api.Keys, error) {
			return c.listKeys(r.Context(), r.URL.Query().Get("stream"))
		}, "stream"),
		"POST /v1/keys/rotation": post((*caller).rotateKeys),
		"POST /v1/keys/signing":  post((*caller).rotateSigningKey),
		"POST /v1/keys/rewrap":   post((*caller).rewrapKeys),
		"POST /v1/keys/export":   post((*caller).exportKeys),
	})
}

// keyOwners names the streams that keys belong to.
type keyOwners map[record.ID]string

func ownersIn(state *catalog.State) keyOwners {
	owners := keyOwners{}
	for name, stream := range state.Streams {
		owners[stream.ID] = name
	}
	return owners
}

// name gives the id of a stream that was dropped.
func (o keyOwners) name(id record.ID) string {
	if id == (record.ID{}) {
		return ""
	}
	return cmp.Or(o[id], id.String())
}

// object is what a right on some keys is held on: their stream, or else the cluster.
func (o keyOwners) object(id record.ID) record.Object {
	if name, ok := o[id]; ok {
		return record.Stream.Named(name)
	}
	return record.TheCluster
}

// findKeys demands a right on a stream's keys. A dropped stream's are named by its id.
func (c *caller) findKeys(state *catalog.State, right record.Right, name string) (id record.ID, err error) {
	if state.Streams[name] == nil && id.UnmarshalText([]byte(name)) == nil && id != (record.ID{}) && ownersIn(state)[id] == "" {
		return id, c.need(right, record.TheCluster)
	}
	if err := c.find(state, right, record.Stream.Named(name)); err != nil {
		return record.ID{}, err
	}
	if view := state.Streams[name].View; view != nil {
		return record.ID{}, invalid("%q is a view, which has no keys of its own\nhint: name the stream that it is on", name)
	}
	return state.Streams[name].ID, nil
}

func (c *caller) listKeys(ctx context.Context, only string) (api.Keys, error) {
	state := c.state()
	owners := ownersIn(state)
	keeps := func(o record.Object) bool { return c.may(record.Rotate, o) || c.may(record.Destroy, o) }
	shown := func(id record.ID) bool { return keeps(owners.object(id)) }
	if only != "" {
		right := record.Rotate
		if c.may(record.Destroy, record.Stream.Named(only)) {
			right = record.Destroy
		}
		wanted, err := c.findKeys(state, right, only)
		if err != nil {
			return api.Keys{}, err
		}
		shown = func(id record.ID) bool { return id == wanted }
	}
	if err := c.config.Keys.Refresh(ctx); err != nil {
		return api.Keys{}, err
	}
	all := c.config.Keys.Inventory()
	list := api.Keys{Keys: dataKeys(all.Keys, owners, shown), Subjects: map[string]int{}, Destructions: destructions(all, owners, shown)}
	c.nameStateKeys(state, list.Keys)
	for id, n := range all.Subjects {
		if shown(id) {
			list.Subjects[owners.name(id)] = n
		}
	}
	if keeps(record.TheCluster) {
		list.SigningKey, list.SigningKeys, list.Warnings = all.Signing, all.Signers, unfinished(all)
	}
	return list, nil
}

// nameStateKeys keeps the key of a query's state from passing for that of a dropped stream.
func (c *caller) nameStateKeys(state *catalog.State, keys []api.DataKey) {
	queries := map[string]string{}
	for name, q := range state.Queries {
		queries[q.ID.String()] = name
	}
	for i, key := range keys {
		if name := queries[key.Stream]; name != "" && state.Streams[key.Stream] == nil {
			if keys[i].Stream, keys[i].Purpose = "", "state of a query"; c.may(record.Discover, record.Query.Named(name)) {
				keys[i].Purpose = "state of " + name
			}
		}
	}
}

func dataKeys(keys []keymgmt.KeyInfo, owners keyOwners, shown func(stream record.ID) bool) []api.DataKey {
	list := []api.DataKey{}
	for _, k := range keys {
		if shown(k.Stream) {
			list = append(list, api.DataKey{
				ID: k.ID.String(), Stream: owners.name(k.Stream), Purpose: k.Purpose, Label: string(k.Label), Epoch: k.Epoch,
				Created: k.Created, WrappingKey: k.WrappingKey, State: k.State,
			})
		}
	}
	slices.SortStableFunc(list, func(a, b api.DataKey) int {
		return cmp.Or(cmp.Compare(a.Purpose, b.Purpose), cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Label, b.Label), cmp.Compare(a.Epoch, b.Epoch))
	})
	return list
}

func unfinished(keys keymgmt.Inventory) (warnings []string) {
	if keys.Stranded > 0 {
		warnings = append(warnings, fmt.Sprintf("%s must still be rewrapped, by a gateway that holds the wrapping key; if that is lost, run \"weir keys give-up\"", plural.Of(keys.Stranded, "key")))
	}
	if keys.Trouble != "" {
		warnings = append(warnings, oneLine(errors.New(keys.Trouble)))
	}
	return warnings
}

func (c *caller) rotateKeys(ctx context.Context, req api.RotateKeys) (api.Outcome, error) {
	state := c.state()
	var ids []record.ID
	if req.All == (len(req.Streams) > 0) {
		return api.Outcome{}, invalid("name some streams, or else ask for all")
	} else if req.All {
		if err := c.need(record.Rotate, record.TheCluster); err != nil {
			return api.Outcome{}, err
		}
		ids = append(ids, record.ID{})
		for _, stream := range state.Streams {
			ids = append(ids, stream.ID)
		}
	}
	for _, name := range req.Streams {
		id, err := c.findKeys(state, record.Rotate, name)
		if err != nil {
			return api.Outcome{}, err
		}
		ids = append(ids, id)
	}
	if err := c.config.Keys.Rotate(ctx, ids...); err != nil {
		return api.Outcome{}, err
	}
	if req.All {
		c.reportChange(record.Rotate, record.TheCluster, "rotated all data keys")
	}
	for _, name := range req.Streams {
		c.reportChange(record.Rotate, record.Stream.Named(name), "rotated the data keys")
		// So that the new epoch can be seen at once. Failing that, the next write makes it.
		if stream := state.Streams[name]; stream != nil && stream.Protected() && stream.Subject == "" {
			_, _ = c.config.Keys.StreamKey(ctx, stream.ID, stream.Label, 0)
		}
	}
	return c.spreadKeys(ctx)
}

// spreadKeys returns once every replica acts on what this one has written to the key log.
func (c *caller) spreadKeys(ctx context.Context, warnings ...string) (api.Outcome, error) {
	state, err := c.config.Journal.NoteKeys(ctx, c.who.Name)
	if err == nil {
		err = c.config.Lease.Await(ctx, state.Revision)
	}
	if err != nil {
		return api.Outcome{}, fmt.Errorf("that is stored, but may not be in force on every replica yet: %s\nhint: \"weir keys list\" shows how things stand", oneLine(err))
	}
	return outcome(state, warnings...), nil
}

func (c *caller) reportChange(right record.Right, o record.Object, format string, args ...any) {
	c.config.Events(record.Event{Kind: record.Changed, Right: right, Object: o, Reason: fmt.Sprintf(format, args...), Peer: c.peer}.By(c.who))
}

func (c *caller) rotateSigningKey(ctx context.Context, _ struct{}) (key api.SigningKey, err error) {
	if err := c.need(record.Rotate, record.TheCluster); err != nil {
		return key, err
	}
	if key.ID, err = c.config.Keys.RotateSigning(ctx, c.who.Name); err != nil {
		return key, err
	}
	c.reportChange(record.Rotate, record.TheCluster, "rotated the signing key to %s", key.ID)
	key.Outcome, err = c.spreadKeys(ctx)
	return key, err
}

func (c *caller) rewrapKeys(ctx context.Context, _ struct{}) (api.Outcome, error) {
	if err := c.need(record.Rotate, record.TheCluster); err != nil {
		return api.Outcome{}, err
	}
	// Before, since the replicas go on with it whatever becomes of this request.
	c.reportChange(record.Rotate, record.TheCluster, "asked for all keys to be rewrapped")
	lacking, err := c.config.Keys.Rewrap(ctx, c.who.Name)
	if err != nil {
		return api.Outcome{}, err
	}
	warnings := unfinished(c.config.Keys.Inventory())
	for _, level := range lacking {
		warnings = append(warnings, fmt.Sprintf("this gateway's key provider has no wrapping key for the level %q, so its keys stay with the one that has", level))
	}
	return c.spreadKeys(ctx, warnings...)
}

func (c *caller) exportKeys(ctx context.Context, req api.ExportKeys) (backup api.Backup, err error) {
	if err := c.need(record.Rotate, record.TheCluster); err != nil {
		return backup, err
	}
	if utf8.RuneCountInString(req.Passphrase) < minBackupPassphrase || len(req.Passphrase) > maxPasswordBytes {
		return backup, invalid("a backup's passphrase has at least %d characters, and at most %d bytes\nhint: it is all that guards every key in the file",
			minBackupPassphrase, maxPasswordBytes)
	}
	file, done, err := c.config.Keys.Export(ctx, record.Secret(req.Passphrase), req.SkipLost)
	if err != nil {
		return backup, err
	}
	c.reportChange(record.Rotate, record.TheCluster, "exported a backup of %s, leaving out %d as lost", plural.Of(done.Keys, "key"), len(done.Lost))
	return api.Backup{File: file, Keys: done.Keys, Lost: dataKeys(done.Lost, ownersIn(c.state()), func(record.ID) bool { return true })}, nil
}
