package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// importACLs turns the broker's ACLs into users and grants, in one entry. It
// never gives more than they did: what it cannot say exactly, it leaves out and lists.
func (c *caller) importACLs(ctx context.Context, req api.Import) (shown api.Plan, _ error) {
	// ACLs name every user and topic, so even a dry run is for those who manage all.
	if err := c.needEverything(c.state()); err != nil {
		return api.Plan{}, err
	}
	acls, err := c.readACLs(ctx)
	if err != nil {
		return api.Plan{}, err
	}
	state, err := c.rehearseOrChange(ctx, req.DryRun, func(state *catalog.State) (changes []catalog.Change, _ error) {
		if err := c.needEverything(state); err != nil {
			return nil, err
		}
		p := c.newPlan(state)
		translate(acls, p)
		changes, shown = p.finish()
		return changes, nil
	})
	if err != nil {
		return api.Plan{}, err
	}
	shown.Revision, shown.Applied = state.Revision, !req.DryRun
	return shown, nil
}

func (c *caller) needEverything(state *catalog.State) error {
	for _, kind := range []record.Kind{record.Stream, record.Group, record.Transaction, record.Cluster, record.User, record.Role} {
		if err := c.needAll(state, record.Grant, everything(kind)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) readACLs(ctx context.Context) (acls []acl, _ error) {
	req := kmsg.NewPtrDescribeACLsRequest()
	req.ResourceType, req.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	res, err := req.RequestWith(ctx, s.config.Cluster.Client())
	if err == nil {
		err = kerr.ErrorForCode(res.ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.SecurityDisabled):
		return nil, conflict("the broker has no authorizer, and so no ACLs to import")
	case err != nil:
		return nil, fmt.Errorf("cannot read the broker's ACLs: %w\nhint: Weir's own login at the broker needs Describe on the cluster", err)
	}
	for _, r := range res.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, acl{
				resource:  resource{kind: r.ResourceType, name: r.ResourceName, prefixed: r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed},
				principal: a.Principal, host: a.Host, operation: a.Operation, deny: a.PermissionType != kmsg.ACLPermissionTypeAllow,
			})
		}
	}
	return acls, nil
}

// everyone is the principal that stands for all who can log in at the broker.
const everyone = "User:*"

// An acl is one of Kafka's access rules.
type acl struct {
	resource
	principal, host string
	operation       kmsg.ACLOperation
	deny            bool
}

// A resource is what an ACL is on.
type resource struct {
	kind     kmsg.ACLResourceType
	name     string
	prefixed bool
}

func (a acl) String() string {
	verb, pattern := "ALLOW", ""
	if a.deny {
		verb = "DENY"
	}
	if a.prefixed {
		pattern = " prefixed"
	}
	return fmt.Sprintf("%s %q %s on %s%s %q from host %q", verb, a.principal, a.operation, a.kind, pattern, a.name, a.host)
}

func (r resource) wildcard() bool { return !r.prefixed && r.name == "*" }

// includes reports whether r matches every name that other does.
func (r resource) includes(other resource) bool {
	switch {
	case r.kind != other.kind:
		return false
	case r.wildcard():
		return true
	case r.prefixed:
		return !other.wildcard() && strings.HasPrefix(other.name, r.name)
	}
	return r == other
}

// A meaning is one right in Weir, and the operations that Kafka must have allowed
// for it to give no more than they did.
type meaning struct {
	right record.Right
	needs []kmsg.ACLOperation
}

func means(right record.Right, needs ...kmsg.ACLOperation) meaning { return meaning{right, needs} }

var aclKinds = map[kmsg.ACLResourceType]record.Kind{
	kmsg.ACLResourceTypeTopic:           record.Stream,
	kmsg.ACLResourceTypeGroup:           record.Group,
	kmsg.ACLResourceTypeTransactionalId: record.Transaction,
	kmsg.ACLResourceTypeCluster:         record.Cluster,
}

var meanings = map[kmsg.ACLResourceType][]meaning{
	kmsg.ACLResourceTypeTopic: {
		means(record.Discover, kmsg.ACLOperationDescribe),
		means(record.Discover, kmsg.ACLOperationDescribeConfigs),
		means(record.Read, kmsg.ACLOperationRead),
		means(record.Insert, kmsg.ACLOperationWrite),
		means(record.Update, kmsg.ACLOperationWrite),
		means(record.Delete, kmsg.ACLOperationWrite),
		means(record.Create, kmsg.ACLOperationCreate),
		means(record.Drop, kmsg.ACLOperationDelete),
		means(record.Purge, kmsg.ACLOperationDelete),
		means(record.Alter, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs),
	},
	kmsg.ACLResourceTypeGroup: {
		means(record.Discover, kmsg.ACLOperationDescribe),
		means(record.Discover, kmsg.ACLOperationDescribeConfigs),
		means(record.Use, kmsg.ACLOperationRead),
		means(record.Drop, kmsg.ACLOperationDelete),
		means(record.Alter, kmsg.ACLOperationAlterConfigs),
	},
	kmsg.ACLResourceTypeTransactionalId: {
		means(record.Discover, kmsg.ACLOperationDescribe),
		means(record.Use, kmsg.ACLOperationWrite),
	},
	kmsg.ACLResourceTypeCluster: {
		means(record.Discover, kmsg.ACLOperationDescribe),
		means(record.Discover, kmsg.ACLOperationDescribeConfigs),
		means(record.Create, kmsg.ACLOperationCreate), // of any topic
		means(record.Adjust, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs),
	},
}

func (a acl) concerns(operations ...kmsg.ACLOperation) bool {
	return a.operation == kmsg.ACLOperationAll || slices.Contains(operations, a.operation)
}

// user is the name in the ACL's principal, if that is one user who logs in.
func (a acl) user() (name string, ok bool) {
	name, ok = strings.CutPrefix(a.principal, "User:")
	return name, ok && a.principal != everyone && name != "ANONYMOUS"
}

// obstacle says why an ACL cannot become a grant, whatever the others say.
func (a acl) obstacle() string {
	_, isUser := a.user()
	switch {
	case a.deny:
		return "grants cannot deny; write a deny rule in the policy bundle"
	case a.host != "*":
		return "a grant cannot be limited to a host"
	case !isUser && a.principal != everyone:
		return "the principal is not a user who logs in"
	case catalog.IsPattern(a.name) && !a.wildcard():
		return "in a grant, the * in this name would match others"
	case a.kind == kmsg.ACLResourceTypeCluster && !a.includes(resource{kind: a.kind, name: "kafka-cluster"}):
		return "the name is not the cluster's, so Kafka ignores it too"
	case a.operation == kmsg.ACLOperationIdempotentWrite:
		return "whoever may write needs no more to write idempotently"
	case !slices.ContainsFunc(meanings[a.kind], func(m meaning) bool { return a.concerns(m.needs...) }):
		return "Weir has no such right"
	}
	return ""
}

// object is what the ACL's resource is called in a grant of this right.
func (r resource) object(right record.Right) record.Object {
	switch kind := aclKinds[r.kind]; {
	case kind == record.Cluster && right == record.Create:
		return everything(record.Stream)
	case kind == record.Cluster:
		return record.TheCluster
	case r.prefixed:
		return kind.Named(r.name + "*")
	default:
		return kind.Named(r.name)
	}
}

// translate plans the grants that the ACLs amount to, user by user.
func translate(acls []acl, p *plan) {
	var users []string
	var denies []acl
	allows := map[string][]acl{} // by principal
	for _, a := range acls {
		if name, ok := a.user(); ok {
			users = append(users, name)
		}
		if a.deny {
			denies = append(denies, a)
		}
		if why := a.obstacle(); why != "" {
			p.skip(a.String(), "%s", why)
			continue
		}
		allows[a.principal] = append(allows[a.principal], a)
		if a.principal == everyone {
			p.skip(a.String(), "no grant reaches everyone, so only the users that other ACLs name get this")
		}
	}
	slices.SortFunc(denies, func(a, b acl) int { return cmp.Compare(a.String(), b.String()) })
	for _, user := range edited(nil, users, nil) {
		// Whom a principal such as Group:x stands for is unknown, so its denies bind all.
		binding := slices.DeleteFunc(slices.Clone(denies), func(d acl) bool {
			return strings.HasPrefix(d.principal, "User:") && d.principal != everyone && d.principal != "User:"+user
		})
		held := slices.Concat(allows["User:"+user], allows[everyone])
		for _, a := range held {
			for _, m := range meanings[a.kind] {
				if !a.concerns(m.needs...) {
					continue
				}
				err := m.faithful(a, held, binding)
				if err == nil {
					err = p.add(want{user, m.right, a.object(m.right)})
				}
				if err != nil {
					p.skip(a.String(), "for %q: %v", user, err)
				}
			}
		}
	}
}

// faithful says why granting m on a's resource would give more than Kafka does to
// a user with these allows and denies.
func (m meaning) faithful(a acl, allows, denies []acl) error {
	for _, d := range denies {
		// Every right includes discover, so whatever denies describing narrows them all.
		narrows := d.concerns(m.needs...) || d.concerns(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs)
		if narrows && (d.includes(a.resource) || a.includes(d.resource)) {
			return fmt.Errorf("%s is left out, because it is narrowed by %s", m.right, d)
		}
	}
	for _, operation := range m.needs {
		allowed := func(other acl) bool { return other.concerns(operation) && other.includes(a.resource) }
		if !a.concerns(operation) && !slices.ContainsFunc(allows, allowed) {
			return fmt.Errorf("%s is left out, because it includes %s, which is not allowed on all of this", m.right, operation)
		}
	}
	return nil
}
