package interop

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestSubscriptionThatIsHiddenMalformedOrTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	notes, secret := r.Stream("notes", api.Settings{}), r.Stream("secret", api.Settings{})
	alice := r.User("alice", "read stream:"+notes).Client()
	for name, c := range map[string]struct {
		names   []string
		pattern string
		want    error
	}{
		"a hidden name":               {[]string{notes, secret}, "", kerr.TopicAuthorizationFailed},
		"an unbalanced pattern":       {nil, "a)|(b", kerr.InvalidRegularExpression},
		"a long pattern":              {nil, strings.Repeat("a", 9000), kerr.InvalidRegularExpression},
		"a pattern that multiplies":   {nil, strings.Repeat(".{1000}", 100), kerr.InvalidRegularExpression},
		"many names beside a pattern": {slices.Repeat([]string{notes}, 5000), ".*", kerr.InvalidRequest},
		"many names alone":            {slices.Repeat([]string{notes}, 5000), "", nil},
		"any name of Kafka's":         {nil, `[\w.-]{1,249}`, nil},
	} {
		req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		req.Group, req.MemberID, req.RebalanceTimeoutMillis = r.Name("group"), rand.Text(), 60_000
		req.SubscribedTopicNames, req.SubscribedTopicRegex, req.Topics = c.names, &c.pattern, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		resp, err := req.RequestWith(r.Context(), alice)
		if r.Must(err); !errors.Is(kerr.ErrorForCode(resp.ErrorCode), c.want) {
			t.Errorf("%s: got %v, want %v", name, kerr.ErrorForCode(resp.ErrorCode), c.want)
		}
	}
}

func TestStreamsTopologyMakesOnlyTopicsThatItsUserCouldCreate(t *testing.T) {
	t.Parallel()
	r := onKafka(t, rig.Options{})
	input, secret := r.Stream("input", api.Settings{}), r.Stream("secret", api.Settings{})
	alice := r.User("alice", "read stream:"+input, "create stream:"+r.Name("app-*")).Client()
	found := kadm.NewClient(alice).FindGroupCoordinators(r.Context(), r.Name("app"))
	r.Must(found.Error())
	coordinator := alice.Broker(int(found[r.Name("app")].NodeID))
	join := func(source string, changelogs ...string) error {
		sub := kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{SubtopologyID: "0", SourceTopics: []string{source}}
		for _, topic := range changelogs {
			sub.StateChangelogTopics = append(sub.StateChangelogTopics, kmsg.TopicInfo{Topic: topic})
		}
		req := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		req.Group, req.MemberID, req.ProcessID, req.RebalanceTimeoutMillis = r.Name("app"), rand.Text(), new("process"), 60_000
		req.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{sub}}
		req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
		resp, err := req.RequestWith(r.Context(), coordinator)
		r.Must(err)
		return kerr.ErrorForCode(resp.ErrorCode)
	}

	own, foreign := r.Name("app-changelog"), r.Name("app-made-around-weir")
	_, err := kadm.NewClient(r.Direct()).CreateTopic(r.Context(), 1, -1, nil, foreign)
	r.Must(err)
	r.Leader(foreign, 0)
	for _, err := range []error{join(secret, own), join(input, secret), join(input, r.Name("elsewhere"))} {
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("got %v, want a denial", err)
		}
	}

	r.Must(join(input, own, foreign)) // the member's only heartbeat
	if stream, err := r.Admin.Control().Stream(r.Context(), own); err != nil || stream.Owner != "alice" || stream.Seal != "record" {
		t.Errorf("the changelog is %+v (%v), want it sealed and alice's", stream, err)
	}
	if stream, err := r.Admin.Control().Stream(r.Context(), foreign); err == nil {
		t.Errorf("naming a topic in a topology made it %s's", stream.Owner)
	}
}
