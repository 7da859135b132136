package relay

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

func TestPatienceKeepsAClientWhileItsUpstreamIsAway(t *testing.T) {
	for patience, served := range map[time.Duration]bool{0: false, time.Minute: true} {
		cluster := kfake.MustCluster(kfake.NumBrokers(1))
		t.Cleanup(cluster.Close)
		server := New(Config{
			Listen: Listen{Address: "127.0.0.1:0"}, Upstream: wire.Endpoint{Seeds: cluster.ListenAddrs()}, Service: passer{}, Patience: patience,
		})
		t.Cleanup(server.Close)
		address, err := server.Listen(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var dials atomic.Int32
		cluster.ControlKey(int16(kmsg.ApiVersions), func(kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			return nil, net.ErrClosed, dials.Add(1) <= 2
		})
		client, err := net.Dial("tcp", address.String())
		if err != nil {
			t.Fatal(err)
		}
		write(t, client, metadataFrame)
		if _, err := client.Read(make([]byte, 1)); (err == nil) != served {
			t.Errorf("with a patience of %v the client got %v", patience, err)
		}
		client.Close()
	}
}
