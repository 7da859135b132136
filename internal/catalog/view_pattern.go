package catalog

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// A ViewPattern stands for one view of each stream that On matches, now or later.
// "hot.*" on "sensors.*" gives "sensors.roof" the view "hot.roof".
type ViewPattern struct {
	Name    string    `json:"name"`
	On      string    `json:"on"`
	Owner   string    `json:"owner"`
	Created time.Time `json:"created"`
	Selection
}

// ViewOf returns the name of a stream's view, if the pattern covers the stream.
func (p *ViewPattern) ViewOf(stream string) (view string, covered bool) {
	head, tail, _ := strings.Cut(p.On, "*")
	rest, hasHead := strings.CutPrefix(stream, head)
	member, hasTail := strings.CutSuffix(rest, tail)
	if !hasHead || !hasTail {
		return "", false
	}
	return strings.Replace(p.Name, "*", member, 1), true
}

func (s *State) checkViewPattern(p *ViewPattern) error {
	for _, pattern := range []string{p.Name, p.On} {
		if err := CheckPattern(record.Stream.Named(pattern)); err != nil {
			return err
		}
		if strings.Count(pattern, "*") != 1 {
			return fmt.Errorf("a pattern of views and its pattern of streams need one * each, unlike %q\nhint: as in: weir view create 'hot.*' --on 'sensors.*'", pattern)
		}
	}
	return s.checkExists(record.User.Named(p.Owner))
}

// withoutPatternsOf is for dropping a user, whose successor in name must inherit nothing.
func withoutPatternsOf(patterns map[string]*ViewPattern, owner string) map[string]*ViewPattern {
	kept := maps.Clone(patterns)
	maps.DeleteFunc(kept, func(_ string, p *ViewPattern) bool { return p.Owner == owner })
	return kept
}
