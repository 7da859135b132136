package control

import (
	"context"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

// settlePayload writes into stream what a request says of its payloads.
func (c *caller) settlePayload(_ context.Context, _ *catalog.Stream, _ api.PayloadSettings) error {
	return nil
} // SCAFFOLD

func describePayload(*catalog.Stream) api.PayloadSettings { return api.PayloadSettings{} } // SCAFFOLD
