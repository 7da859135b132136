package control

import (
	"context"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

// advertise gives stream its advertisement, once all of its other settings are made.
func (c *caller) advertise(_ context.Context, _ *catalog.Stream, _ api.AdvertisementSettings) error {
	return nil
} // SCAFFOLD

func (c *caller) advertised(*catalog.Stream) api.Advertised { return api.Advertised{} } // SCAFFOLD
