package node

import (
	"context"
	"time"
)

// Sources bounds the age of signed runs.
type Sources struct {
	Freshness time.Duration `yaml:"freshness"`
	ClockSkew time.Duration `yaml:"clock_skew"`
}

var defaultSources = Sources{Freshness: 15 * time.Minute, ClockSkew: time.Minute}

func (s Sources) check(p *problems) {
	atLeast(p, "sources.freshness", s.Freshness, time.Second)
	atLeast(p, "sources.clock_skew", s.ClockSkew, 0)
}

func (s *Sources) paths() []*string { return nil } // SCAFFOLD

func (n *Node) loadSourceCAs(context.Context) error { return nil } // SCAFFOLD
