package control

import (
	"context"
	"net/http"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"POST /v1/streams/{name}/check":   edit((*caller).check),
		"POST /v1/streams/{name}/receipt": edit((*caller).receipt),
	})
}

func (c *caller) check(ctx context.Context, name string, at proof.Cursor) (proof.Page, error) {
	stream, err := c.storedStream(ctx, name)
	if err != nil {
		return proof.Page{}, err
	}
	page, err := c.config.Pipeline.Check(ctx, pipeline.Caller{Principal: c.who, Peer: c.peer}, stream, at)
	return page, fromPipeline(err)
}

func (c *caller) receipt(ctx context.Context, name string, at api.Place) (api.Receipt, error) {
	stream, err := c.storedStream(ctx, name)
	if err != nil {
		return api.Receipt{}, err
	}
	envelope, err := c.config.Pipeline.Receipt(ctx, pipeline.Caller{Principal: c.who, Peer: c.peer}, stream, at.Partition, at.Offset)
	return api.Receipt{Envelope: envelope}, fromPipeline(err)
}

// storedStream finds a stream whose topic is still its own.
func (c *caller) storedStream(ctx context.Context, name string) (*catalog.Stream, error) {
	state := c.state()
	if err := c.find(state, record.Discover, record.Stream.Named(name)); err != nil {
		return nil, err
	}
	_, err := c.topicOf(ctx, state.Streams[name])
	return state.Streams[name], err
}

func fromPipeline(err error) error {
	switch cause := pipeline.CauseOf(err); {
	case err == nil, cause == pipeline.Fault:
		return err
	case cause == pipeline.Denied:
		return refuse(http.StatusForbidden, "%v", err)
	}
	return invalid("%v", err)
}
