package control

import (
	"bytes"
	"context"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

func init() {
	route(map[string]handler{
		"POST /v1/users/{name}/keys": edit((*caller).enrol),
	})
}

func (c *caller) enrol(ctx context.Context, name string, key api.PublicKey) (api.UserDetail, error) {
	return c.editUser(ctx, name, func(state *catalog.State, user *catalog.User) (err error) {
		if err := c.mayBecome(state, record.Alter, user); err != nil {
			return err
		}
		user.Keys, err = c.withKey(user.Keys, key)
		return err
	})
}

func (s *Service) withKey(keys []catalog.SourceKey, key api.PublicKey) ([]catalog.SourceKey, error) {
	if err := (run.PublicKey{Scheme: key.Scheme, DER: key.DER}).Check(); err != nil {
		return nil, invalid("cannot enrol the key: %v", err)
	}
	if slices.ContainsFunc(keys, func(k catalog.SourceKey) bool { return bytes.Equal(k.PublicKey, key.DER) }) {
		return keys, nil
	}
	return append(slices.Clip(keys), catalog.SourceKey{Scheme: key.Scheme, PublicKey: key.DER, Enrolled: s.now()}), nil
}

func describeKey(key catalog.SourceKey) api.Key {
	public := run.PublicKey{Scheme: key.Scheme, DER: key.PublicKey}
	return api.Key{Fingerprint: public.Fingerprint(), Scheme: key.Scheme, Enrolled: key.Enrolled}
}
