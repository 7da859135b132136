package pipeline

import (
	"context"
	"fmt"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/keymgmt"
)

// A Site is another installation, whose sealed topics are copied to this one's cluster.
type Site interface {
	// Keys returns the site's keys, as far as they are known here.
	Keys(ctx context.Context) (*keymgmt.Keyring, error)
	// CatchUp returns once every key that the site has made so far is known here.
	CatchUp(ctx context.Context) error
}

// keyFinder returns a finder for the keys that a stream's records are sealed under.
func (p *Pipeline) keyFinder(ctx context.Context, stream *catalog.Stream) (keyFinder, error) {
	if stream.Mirror == nil {
		return keyFinder{keys: p.cfg.Keys, stream: stream.ID}, nil
	}
	site := p.cfg.Sites[stream.Mirror.Site]
	if site == nil {
		return keyFinder{}, fmt.Errorf("it mirrors the site %q, which this replica's config does not list under \"sites\"", stream.Mirror.Site)
	}
	keys, err := site.Keys(ctx)
	return keyFinder{keys: keys, stream: stream.Mirror.Stream, site: site}, err
}
