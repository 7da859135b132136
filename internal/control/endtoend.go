package control

import (
	"context"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"POST /v1/streams/{name}/readers": edit((*caller).readers),
		"POST /v1/streams/{name}/wraps":   edit((*caller).keepWraps),
	})
}

// writesEndToEnd finds a stream that is sealed end to end, for one of its writers.
func (c *caller) writesEndToEnd(name string) (*catalog.Stream, error) {
	state, object, right := c.state(), record.Stream.Named(name), record.Insert
	for _, other := range []record.Right{record.Update, record.Delete} {
		if c.may(other, object) {
			right = other
		}
	}
	if err := c.find(state, right, object); err != nil {
		return nil, err
	}
	if !state.Streams[name].EndToEnd {
		return nil, invalid("%q was not created with --end-to-end", name)
	}
	return state.Streams[name], nil
}

func (c *caller) readers(_ context.Context, name string, req endtoend.Readers) (endtoend.Readers, error) {
	stream, err := c.writesEndToEnd(name)
	if err != nil {
		return endtoend.Readers{}, err
	}
	if len(req.Readers) > endtoend.MaxReaders {
		return endtoend.Readers{}, invalid("a source seals for at most %d readers", endtoend.MaxReaders)
	}
	return endtoend.Readers{Readers: slices.DeleteFunc(req.Readers, func(user string) bool { return !c.config.Pipeline.MayRead(user, stream) })}, nil
}

func (c *caller) keepWraps(ctx context.Context, name string, req endtoend.Wraps) (struct{}, error) {
	stream, err := c.writesEndToEnd(name)
	if err != nil {
		return struct{}{}, err
	}
	if source := c.state().Users[req.Source]; source == nil || req.Source != c.who.Name && !slices.Contains(source.Relays, c.who.Name) {
		return struct{}{}, invalid("only %.64q, or a relay that it named, may hand over its keys", req.Source)
	}
	if err := c.config.Pipeline.KeepWraps(ctx, stream, req); err != nil {
		return struct{}{}, fromPipeline(err)
	}
	c.config.Events(record.Event{
		Kind: record.Changed, Object: record.Stream.Named(name), Peer: c.peer,
		Reason: "made an end-to-end key for " + enumerate(slices.Sorted(maps.Keys(req.Readers)), 0),
	}.By(c.who))
	return struct{}{}, nil
}
