package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// maxRaces bounds how often an update is tried while others get in between.
const maxRaces = 20

// AnchorPlace implements provider.Anchor.
func (p *Provider) AnchorPlace(name string) string {
	return fmt.Sprintf("%s/%s/%s in Vault", p.settings.KV, p.name, name)
}

// UpdateAnchor implements provider.Anchor, by check-and-set.
func (p *Provider) UpdateAnchor(ctx context.Context, name string, update func([]byte) []byte) (err error) {
	path := fmt.Sprintf("%s/data/%s/%s", p.settings.KV, p.name, name)
	for range maxRaces {
		var stored struct {
			Data     struct{ Text string }
			Metadata struct{ Version int }
		}
		if err := p.call(ctx, path, nil, &stored); err != nil && !errors.Is(err, errAbsent) {
			return err
		}
		next := update([]byte(stored.Data.Text))
		if next == nil {
			return nil
		}
		err = p.call(ctx, path, map[string]any{
			"data": map[string]any{"text": string(next)}, "options": map[string]any{"cas": stored.Metadata.Version},
		}, nil)
		if !refusedWith(err, http.StatusBadRequest) || !strings.Contains(err.Error(), "check-and-set") {
			break
		}
	}
	return err
}
