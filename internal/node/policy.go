package node

import (
	"context"

	"github.com/weirproxy/weir/policies"
)

// Policy locates the Rego bundle.
type Policy struct {
	Dir string `yaml:"dir"`
}

func (n *Node) loadPolicy(ctx context.Context) (err error) {
	if n.policy, err = policies.Load(ctx, policies.Config{Dir: n.config.Policy.Dir, Catalog: n.journal.State, Schemas: n.schemas, Secret: n.keys.Secret("hash masks"), Events: n.emit}); err != nil {
		return err
	}
	n.run(n.policy.Watch)
	return nil
}

var defaultPolicy = Policy{Dir: policyDir}

func (c Policy) check(p *problems) { p.notEmpty("policy.dir", c.Dir) }

func (c *Policy) paths() []*string { return []*string{&c.Dir} }
