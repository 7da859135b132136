// Package doctor examines an installation from its config: its files, the brokers, the
// running gateway, and the ways around it. It creates and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	// probeTimeout is how long one address has to answer.
	probeTimeout = 5 * time.Second
	// expiryNotice is how long before a certificate's end it is warned of.
	expiryNotice = 30 * 24 * time.Hour
	// maxNamed bounds the things that one finding lists.
	maxNamed = 10
)

// A Status is how a check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Skipped Status = "skipped" // it could not be checked
	Warning Status = "warning" // it works, with a risk that may be intended
	Failed  Status = "failed"
)

// A Finding is one result of a check. Unless it is OK, it has a remedy.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// Options replace the clock, and the network over which single addresses are probed.
type Options struct {
	Now  func() time.Time
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// An examination runs the checks in order. Each leaves what it learnt for the later ones.
type examination struct {
	Options
	config   *node.Config
	check    string
	findings []Finding

	keys     keymgmt.Config
	upstream wire.Endpoint
	cluster  *kafka.Cluster
	brokers  kadm.BrokerDetails
	catalog  *catalog.State
}

// Examine returns at least one finding for each check.
func Examine(ctx context.Context, config *node.Config, options Options) []Finding {
	e := &examination{Options: options, config: config}
	if e.Now == nil {
		e.Now = time.Now
	}
	if e.Dial == nil {
		e.Dial = (&net.Dialer{Timeout: probeTimeout}).DialContext
	}
	for _, c := range []struct {
		name, healthy string
		needsBrokers  bool
		run           func(context.Context)
	}{
		{"keystore", "it opens, signs and wraps", false, e.checkKeystore},
		{"policy", "it loads", false, e.checkPolicy},
		{"brokers", "each answers, and accepts Weir's login", false, e.checkBrokers},
		{"certificates", "they are valid, and cover what is advertised", false, e.checkCertificates},
		{"gateway", "it answers at every advertised address, and so does the control API", false, e.checkGateway},
		{"state", "Weir's own topics are kept safely, and the catalog verifies", true, e.checkState},
		{"streams", "each topic suits its stream", true, e.checkStreams},
		{"bypass", "the brokers demand a login, and their ACLs keep others from what Weir protects", true, e.checkBypass},
	} {
		before := len(e.findings)
		if e.check = c.name; c.needsBrokers && e.cluster == nil {
			e.report(Skipped, "no broker answers", `see to the check "brokers" first`)
		} else if c.run(ctx); len(e.findings) == before {
			e.report(OK, c.healthy, "")
		}
	}
	if e.cluster != nil {
		e.cluster.Close()
	}
	return e.findings
}

func (e *examination) report(status Status, message, remedy string) {
	e.findings = append(e.findings, Finding{e.check, status, message, remedy})
}

// fail reports an error, with its own hint if it has one.
func (e *examination) fail(err error, remedy string) {
	message, hint, hinted := strings.Cut(err.Error(), "\nhint: ")
	if hinted {
		remedy = hint
	}
	e.report(Failed, message, remedy)
}

func enumerate(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
