package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/keymgmt"
)

const describeRemedy = "Weir's user at the brokers needs Describe and DescribeConfigs on the topics"

func (e *examination) checkState(ctx context.Context) {
	topics, err := e.cluster.Topics(ctx, e.config.Topics()...)
	switch {
	case err != nil:
		e.fail(err, describeRemedy)
		return
	case len(topics) == 0:
		e.catalog = catalog.Empty()
		e.report(Skipped, "the brokers have none of Weir's own topics", `"weir serve" creates them; if it has run before, check upstream.brokers and upstream.topic_prefix`)
		return
	}
	logs := map[string]record.Log{}
	for _, name := range e.config.Topics() {
		i := slices.IndexFunc(topics, func(t kafka.Topic) bool { return t.Name == name })
		if i < 0 {
			e.report(Failed, fmt.Sprintf("the topic %q is missing", name), `restore it from a backup; for the keys, "weir keys import" does that`)
			continue
		}
		e.checkDurability(topics[i])
		purpose := strings.TrimPrefix(name, e.config.Upstream.TopicPrefix)
		if log, err := e.cluster.Log(ctx, name, purpose == "leases"); err != nil { // it checks the retention
			e.fail(err, describeRemedy)
		} else {
			logs[purpose] = readOnly{log}
		}
	}
	if e.keys.Provider != nil && logs["keys"] != nil && logs["catalog"] != nil {
		e.readCatalog(ctx, logs["keys"], logs["catalog"])
	}
}

type readOnly struct{ record.Log }

func (readOnly) Append(context.Context, []byte, []byte) (int64, error) {
	return 0, errors.New("weir doctor writes nothing")
}

func (e *examination) readCatalog(ctx context.Context, keysLog, catalogLog record.Log) {
	const remedy = "check that the keystore is this installation's; otherwise somebody has written to Weir's topics, so restrict them with ACLs"
	var j *journal.Journal
	forged := 0
	count := func(event record.Event) {
		if event.Kind == record.ForgedEntry {
			forged++
		}
	}
	var (
		keys *keymgmt.Keyring
		err  error
	)
	e.keys.Log, e.keys.Events = keysLog, count
	if e.keys.InUse, err = journal.InUse(ctx, catalogLog); err == nil {
		keys, err = keymgmt.Open(ctx, e.keys)
	}
	if err == nil {
		e.checkDestructions(keys.Inventory())
		j, err = journal.Open(ctx, journal.Config{Log: catalogLog, Keys: keys, Anchors: e.keys.Anchors, Events: count})
	}
	switch {
	case err != nil:
		e.fail(err, remedy)
	case forged > 0 && j.State().Revision == 0:
		e.report(Failed, "no entry of the catalog was signed with this keystore", remedy)
	default:
		if e.catalog = j.State(); forged > 0 {
			e.report(Warning, fmt.Sprintf("ignoring %s that Weir did not write, among the keys and the catalog", plural.Of(forged, "entry")), remedy)
		}
	}
}

func (e *examination) checkDestructions(keys keymgmt.Inventory) {
	for _, d := range keys.Destructions {
		if len(d.Awaits) > 0 {
			e.report(Warning, fmt.Sprintf("the destruction %s is not complete: old versions of %q still exist", d.ID, d.Awaits),
				`"weir keys list" says what holds it up; a gateway that has those wrapping keys must be able to delete them`)
		}
	}
}

func (e *examination) checkDurability(t kafka.Topic) {
	set := func(setting string) string {
		return fmt.Sprintf("kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s", t.Name, setting)
	}
	inSync, _ := strconv.Atoi(t.Configs["min.insync.replicas"])
	copies := fmt.Sprintf("%q has replication %d and min.insync.replicas=%d", t.Name, t.Replication, inSync)
	switch {
	case t.Replication < min(3, len(e.brokers)):
		e.report(Failed, fmt.Sprintf("%s, on %d brokers", copies, len(e.brokers)), "give it more copies with kafka-reassign-partitions.sh")
	case t.Replication < 3:
		e.report(Warning, copies+", so one lost disk may lose what it holds", "for production, use three brokers and give it three copies")
	case inSync < 2:
		e.report(Failed, copies+", so an acknowledged entry may be on one disk only", set("min.insync.replicas=2"))
	case inSync >= t.Replication:
		e.report(Warning, copies+", so Weir stops when any one of those brokers does", set("min.insync.replicas=2"))
	}
	if t.Configs["unclean.leader.election.enable"] == "true" {
		e.report(Failed, fmt.Sprintf("%q allows unclean elections, which lose entries", t.Name), set("unclean.leader.election.enable=false"))
	}
}

func (e *examination) checkStreams(ctx context.Context) {
	if e.catalog == nil {
		e.report(Skipped, "the catalog cannot be read", `see to the checks "keystore" and "state" first`)
		return
	}
	names := slices.Sorted(maps.Keys(e.catalog.Streams))
	if len(names) == 0 {
		return
	}
	topics, err := e.cluster.Topics(ctx, names...)
	if err != nil {
		e.fail(err, describeRemedy)
		return
	}
	byName := map[string]*kafka.Topic{}
	for i := range topics {
		byName[topics[i].Name] = &topics[i]
	}
	for _, name := range names {
		e.checkStream(e.catalog.Streams[name], byName[name])
	}
}

func (e *examination) checkStream(stream *catalog.Stream, topic *kafka.Topic) {
	report := func(status Status, problem, remedy string) {
		e.report(status, fmt.Sprintf("%q: %s", stream.Name, problem), remedy)
	}
	switch {
	case topic == nil:
		report(Failed, "the topic was deleted around Weir", fmt.Sprintf(`"weir stream drop %s" forgets its stream`, stream.Name))
		return
	case !control.Carries(topic, stream):
		report(Failed, "the topic was made again around Weir, and has another id", fmt.Sprintf(`"weir stream attach %s --replace" makes it a new stream`, stream.Name))
		return
	}
	if stream.Switching() {
		report(Warning, "a switch of protection is unfinished, so planted plaintext is served", `run the interrupted "weir stream alter" again`)
	}
	if limit, err := strconv.Atoi(topic.Configs["max.message.bytes"]); err == nil && stream.Protected() && limit < catalog.SealedMessageBytes {
		report(Warning, fmt.Sprintf("max.message.bytes is %d; sealed batches are larger and do not compress, so one that a client may send can be refused", limit),
			fmt.Sprintf(`raise it with "weir stream alter %s --config max.message.bytes=%d"`, stream.Name, catalog.SealedMessageBytes))
	}
	for _, m := range control.Misfits(stream, topic, e.config.Sources.Freshness) {
		report(Failed, m.Problem, m.Remedy)
	}
}
