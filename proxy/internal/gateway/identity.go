package gateway

// A topic that is deleted and made again around Weir is not the stream of that name, and
// nobody's rights on the stream may reach it. Clients often name topics by name alone, so
// the gateway asks the broker by id wherever it can, and looks first where it cannot.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// The first versions that carry topic ids.
const (
	firstMetadataWithID = 10
	firstFetchByID      = 13
	firstProduceByID    = 13
)

// raise sets a request that is older than version to it, if the broker speaks it.
func (x *exchange) raise(req kmsg.Request, version int16) (raised bool) {
	was := req.GetVersion()
	if was >= version {
		return false
	}
	x.conn.Newest(req)
	if raised = req.GetVersion() >= version; !raised {
		version = was
	}
	req.SetVersion(version)
	return raised
}

// inTermsOfNames restates an error for a client that gave no id.
func inTermsOfNames(code int16) int16 {
	if code == kerr.UnknownTopicID.Code || code == kerr.InconsistentTopicID.Code {
		return kerr.UnknownTopicOrPartition.Code
	}
	return code
}

// isSameTopic holds what the broker says of a topic against the catalog.
func (x *exchange) isSameTopic(t topicRef) bool {
	attached := x.lookUp(t).TopicID
	return t.id == attached || t.id == record.ID{} || attached == record.ID{}
}

// needSameTopic costs a question to the broker, so it is for rare requests.
func (x *exchange) needSameTopic(stream *catalog.Stream) *refusal {
	ids, err := x.topicIDs(map[string]bool{stream.Name: true})
	switch {
	case err != nil:
		return &refusal{code: kerr.RequestTimedOut}
	case !x.isSameTopic(topicRef{stream.Name, ids[stream.Name]}):
		return unknownTopic
	}
	return nil
}
