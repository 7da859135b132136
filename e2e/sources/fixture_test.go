package sources

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A site has one stream that requires signatures, and one source.
type site struct {
	*rig.Rig
	t        *testing.T
	quotes   string
	exchange *rig.User
}

func start(t *testing.T, options ...rig.Options) *site {
	s := &site{Rig: rig.Start(t, options...), t: t}
	s.quotes = s.Stream("quotes", api.Settings{Signatures: api.Required, Partitions: 3})
	s.exchange = s.User("exchange", "read,write stream:"+s.Name("*"))
	return s
}

// stored counts a topic's records at the broker.
func (s *site) stored(topic string) (count int) {
	direct := s.Direct()
	defer direct.Close()
	ends, err := kadm.NewClient(direct).ListEndOffsets(s.Context(), topic)
	s.Must(err)
	s.Must(ends.Error())
	ends.Each(func(end kadm.ListedOffset) { count += int(end.Offset) })
	return count
}

func (s *site) everything() []*kgo.Record { return s.exchange.Read(s.quotes, s.stored(s.quotes)) }

func (s *site) accepted(answer kmsg.ProduceResponseTopicPartition) {
	s.t.Helper()
	if answer.ErrorCode != 0 {
		s.t.Fatalf("refused with %v: %s", kerr.ErrorForCode(answer.ErrorCode), reason(answer))
	}
}

func (s *site) refused(answer kmsg.ProduceResponseTopicPartition, cause string) {
	s.t.Helper()
	if answer.ErrorCode != kerr.InvalidRecord.Code || !strings.Contains(reason(answer), cause) {
		s.t.Errorf("got %v (%s), want a refusal that says %q", kerr.ErrorForCode(answer.ErrorCode), reason(answer), cause)
	}
}

func reason(answer kmsg.ProduceResponseTopicPartition) string {
	if answer.ErrorMessage == nil {
		return ""
	}
	return *answer.ErrorMessage
}

func succeeds(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(cmd.Path), err, out, &complaint)
	}
	return string(out)
}

func fails(t *testing.T, cmd *exec.Cmd, cause string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), cause) {
		t.Errorf("%q: %v, want a failure that says %q:\n%s", cmd.Args[1:], err, cause, out)
	}
}
