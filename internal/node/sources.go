package node

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weirproxy/weir/keymgmt/run"
)

// Sources bounds the age of signed runs, and says who vouches for sources' keys.
type Sources struct {
	Freshness time.Duration `yaml:"freshness"`
	ClockSkew time.Duration `yaml:"clock_skew"`
	CA        string        `yaml:"ca"` // if it is set, a key is enrolled only with a certificate
}

var defaultSources = Sources{Freshness: 15 * time.Minute, ClockSkew: time.Minute}

func (s Sources) check(p *problems) {
	atLeast(p, "sources.freshness", s.Freshness, time.Second)
	atLeast(p, "sources.clock_skew", s.ClockSkew, 0)
}

func (s *Sources) paths() []*string { return []*string{&s.CA} }

func (n *Node) loadSourceCAs(context.Context) error {
	path := n.config.Sources.CA
	if path == "" {
		return nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf(`cannot read "sources.ca": %w`, err)
	}
	authorities, err := run.ParseCertificates(pem)
	if err == nil && len(authorities) == 0 {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return fmt.Errorf(`cannot use %s as "sources.ca": %w`, path, err)
	}
	n.sourceCAs = x509.NewCertPool()
	for _, authority := range authorities {
		n.sourceCAs.AddCert(authority)
	}
	return nil
}
