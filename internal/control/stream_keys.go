package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// settleSealing writes into stream what a request says of the keys that seal it.
func (c *caller) settleSealing(stream *catalog.Stream, req api.Settings) (err error) {
	if req.Label != nil {
		if stream.Label, err = c.config.Policy.Label(*req.Label); err != nil {
			return invalid("%v", err)
		}
	}
	if req.Subject != nil {
		stream.Subject = *req.Subject
	}
	if req.SealKeys != nil {
		stream.SealKeys = *req.SealKeys
	}
	if req.EndToEnd {
		stream.EndToEnd, stream.RequireSignatures = true, req.Signatures != api.Optional
		stream.Seal = cmp.Or(catalog.SealMode(req.Seal), catalog.SealRecord)
	}
	if req.MirrorOf == "" {
		return nil
	}
	mirror, err := catalog.ParseMirror(req.MirrorOf)
	switch {
	case err != nil:
		return invalid("%v", err)
	case req.Seal == string(catalog.SealBatch):
		return invalid("%v", catalog.ErrBatchedMirror)
	case stream.Mirror != nil && *stream.Mirror == *mirror:
		return nil
	case stream.WasProtected && stream.Mirror == nil:
		return invalid("%q may hold records that this site sealed, so it cannot become a mirror", stream.Name)
	}
	// The other site's grants do not come along, so naming its stream is a say over all that it holds.
	if err := c.need(record.Adjust, record.TheCluster); err != nil {
		return err
	}
	if !slices.Contains(c.config.Sites, mirror.Site) {
		return invalid("this gateway trusts no site named %.64q\nhint: list it under \"sites\" in weir.yaml", mirror.Site)
	}
	stream.Mirror, stream.Seal, stream.Unprotected, stream.Observe = mirror, catalog.SealRecord, nil, false
	return nil
}

// lowers reports whether some reader could see more of a stream as next than as old.
func (c *caller) lowers(old, next *catalog.Stream) bool {
	if old.Label == next.Label {
		return false
	}
	both, err := c.config.Policy.Join(old.Label, next.Label)
	return err != nil || both != next.Label
}

// noteMixedKeys records whether the topic will hold record keys of both kinds.
func (c *caller) noteMixedKeys(ctx context.Context, old, next *catalog.Stream, partitions int) error {
	if old.SealKeys == next.SealKeys && (!old.MixedKeys || !next.Compacted) {
		return nil
	}
	empty, err := c.empty(ctx, old.Name, partitions)
	next.MixedKeys = !empty
	return err
}

func (c *caller) empty(ctx context.Context, topic string, partitions int) (bool, error) {
	for partition := range int32(partitions) {
		if start, end, err := c.config.Cluster.Span(ctx, topic, partition); err != nil || start < end {
			return false, err
		}
	}
	return true, nil
}

// confirmEmpty follows a change of SealKeys on a topic that was empty, which a write
// may have overtaken.
func (c *caller) confirmEmpty(ctx context.Context, name string, partitions int) (warnings []string, err error) {
	if err := c.config.Lease.Await(ctx, c.state().Revision); err != nil {
		return nil, err
	}
	if empty, err := c.empty(ctx, name, partitions); empty || err != nil {
		return nil, err
	}
	return []string{"records were written during the change; compaction will never replace those that got the earlier kind of key"}, nil
}
