package wire

import (
	"crypto/tls"

	"github.com/twmb/franz-go/pkg/sasl"
)

// An Endpoint is how to reach, and log in to, something that speaks Kafka's
// protocol: a cluster, or a gateway in front of one.
type Endpoint struct {
	Seeds []string       // bootstrap addresses, as host:port
	TLS   *tls.Config    // nil for plaintext
	SASL  sasl.Mechanism // nil for no login
}
