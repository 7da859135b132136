package relay

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const newestAPIVersions = 4

// software is a client library. A link dialled for a client introduces itself as that
// client does, so that the broker's metrics, and a gateway behind a sidecar, know it.
type software struct{ name, version string }

type softwareKey struct{}

var validSoftware = regexp.MustCompile(`^[a-zA-Z0-9]([-.a-zA-Z0-9]{0,126}[a-zA-Z0-9])?$`) // as brokers require

// ownAPIs are answered here, whatever the broker speaks.
var ownAPIs = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: int16(kmsg.ApiVersions), MaxVersion: newestAPIVersions},
	{ApiKey: int16(kmsg.SASLHandshake), MaxVersion: 1},
	{ApiKey: int16(kmsg.SASLAuthenticate), MaxVersion: 2},
}

func ownAPI(key int16) int {
	return slices.IndexFunc(ownAPIs, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key })
}

func (c *Conn) versions(key kmsg.Key) (oldest, newest int16, ok bool) {
	if i := ownAPI(int16(key)); i >= 0 {
		return 0, ownAPIs[i].MaxVersion, true
	}
	return c.server.cfg.Service.Versions(key)
}

// unsupportedAPIVersions is in version 0, the only one that any client can read.
func unsupportedAPIVersions() kmsg.Response {
	return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: ownAPIs[:1]}
}

// apiVersions offers what both the broker and the service know.
func (c *Conn) apiVersions(r *Request, req *kmsg.ApiVersionsRequest) error {
	if validSoftware.MatchString(req.ClientSoftwareName) && validSoftware.MatchString(req.ClientSoftwareVersion) {
		c.software = software{req.ClientSoftwareName, req.ClientSoftwareVersion}
	}
	var upstream *kmsg.ApiVersionsResponse
	ask := func() (err error) {
		upstream, err = c.server.brokers.spokenBy(c.server.draining, c.node)
		return err
	}
	if c.link != nil {
		upstream = c.link.versions
	} else if err := c.patiently(ask); err != nil {
		c.owed = true
		return err
	}
	resp := *upstream
	resp.Version, resp.ApiKeys = req.Version, slices.Clone(ownAPIs)
	for _, k := range upstream.ApiKeys {
		oldest, newest, ok := c.server.cfg.Service.Versions(kmsg.Key(k.ApiKey))
		k.MinVersion, k.MaxVersion = max(k.MinVersion, oldest), min(k.MaxVersion, newest)
		if !ok || k.MinVersion > k.MaxVersion || ownAPI(k.ApiKey) >= 0 {
			continue
		}
		if k.ApiKey == int16(kmsg.Produce) {
			k.MinVersion = 0 // as Kafka 4 does: some librdkafka releases stop compressing otherwise
		}
		resp.ApiKeys = append(resp.ApiKeys, k)
	}
	slices.SortFunc(resp.ApiKeys, func(a, b kmsg.ApiVersionsResponseApiKey) int { return int(a.ApiKey - b.ApiKey) })
	return c.respond(r, &resp)
}
