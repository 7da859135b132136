package control

import (
	"context"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

const (
	maxSearchTerms = 16
	maxSearchTerm  = 256 // in bytes
)

func init() { route(map[string]handler{"POST /v1/find": post((*caller).findStreams)}) }

// findStreams asks policy first, so that not even its speed depends on a hidden advertisement.
func (c *caller) findStreams(_ context.Context, req api.FindStreams) ([]api.Stream, error) {
	terms := slices.Concat(req.Words, req.Tags)
	if len(terms) > maxSearchTerms || slices.ContainsFunc(terms, func(term string) bool { return len(term) > maxSearchTerm }) {
		return nil, invalid("a search takes at most %d words and tags, of %d bytes each", maxSearchTerms, maxSearchTerm)
	}
	state, found := c.state(), []api.Stream{}
	for _, name := range c.discoverable(record.Stream, names(state, record.Stream)) {
		stream := state.Streams[name]
		if !answers(state, stream, stream.Advertisement, req) {
			continue
		}
		described := c.describeStream(stream)
		switch ad := described.Advertisement; {
		case ad != nil && ad.Status == api.Expired && !req.Expired:
		case ad != nil && ad.Status == api.Forged && !answers(state, stream, nil, req):
		default:
			found = append(found, described)
		}
	}
	return found, nil
}

func answers(state *catalog.State, stream *catalog.Stream, ad *catalog.Advertisement, req api.FindStreams) bool {
	if ad == nil {
		ad = &catalog.Advertisement{}
	}
	name := strings.ToLower(stream.Name)
	text := strings.ToLower(stream.Name + "\n" + ad.Description + "\n" + strings.Join(ad.Tags, "\n"))
	lacksWord := func(word string) bool {
		if word = strings.ToLower(word); catalog.IsPattern(word) {
			return !catalog.Match(word, name)
		}
		return !strings.Contains(text, word)
	}
	lacksTag := func(wanted string) bool {
		wanted = strings.ToLower(strings.TrimSpace(wanted))
		return !slices.ContainsFunc(ad.Tags, func(tag string) bool {
			return catalog.Match(wanted, strings.ToLower(tag)) || catalog.Match(wanted, tagKey(tag))
		})
	}
	base := state.Base(stream)
	return !slices.ContainsFunc(req.Words, lacksWord) && !slices.ContainsFunc(req.Tags, lacksTag) &&
		(req.Owner == "" || req.Owner == stream.Owner) &&
		(req.Format == "" || base != nil && strings.EqualFold(req.Format, string(base.Payload.Values())))
}
