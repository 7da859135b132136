package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// An Address is where one broker listens.
type Address struct {
	Host string
	Port int32
}

// RewriteAddresses replaces every broker address in resp. Where rewrite fails,
// resp must not be sent on.
func RewriteAddresses(resp kmsg.Response, rewrite func(node int32, upstream Address) (Address, error)) (err error) {
	visit := func(node int32, host *string, port *int32) {
		a := Address{"", -1} // what an error names in place of a broker
		if node >= 0 && *host != "" && err == nil {
			a, err = rewrite(node, Address{*host, *port})
		}
		*host, *port = a.Host, a.Port
	}
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		each(r.Brokers, func(b *kmsg.MetadataResponseBroker) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.FindCoordinatorResponse:
		visit(r.NodeID, &r.Host, &r.Port)
		each(r.Coordinators, func(b *kmsg.FindCoordinatorResponseCoordinator) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.DescribeClusterResponse:
		each(r.Brokers, func(b *kmsg.DescribeClusterResponseBroker) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.ProduceResponse:
		each(r.Brokers, func(b *kmsg.ProduceResponseBroker) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.FetchResponse:
		each(r.Brokers, func(b *kmsg.FetchResponseBroker) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.ShareFetchResponse:
		each(r.NodeEndpoints, func(b *kmsg.ShareFetchResponseNodeEndpoint) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.ShareAcknowledgeResponse:
		each(r.NodeEndpoints, func(b *kmsg.ShareAcknowledgeResponseNodeEndpoint) { visit(b.NodeID, &b.Host, &b.Port) })
	case *kmsg.DescribeQuorumResponse:
		// Controllers are never reached through Weir, so they have no address here.
		each(r.Nodes, func(n *kmsg.DescribeQuorumResponseNode) { n.Listeners = nil })
	}
	return err
}

func each[T any](items []T, visit func(*T)) {
	for i := range items {
		visit(&items[i])
	}
}
