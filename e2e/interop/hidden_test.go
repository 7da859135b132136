package interop

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const basicPolicy = `package weir

basic_reads if input.principal.name == "basic"

restricted if basic_reads

visible if {
	basic_reads
	input.record.value.symbol in {"ACME", "INIT"}
}

masks contains {"field": "trader", "kind": "redact"} if basic_reads
`

// A market is a sealed, signed stream of quotes, and what basic is to see of it.
type market struct {
	r        *rig.Rig
	topic    string
	basic    *rig.User
	producer *kgo.Client
	end      int64
	visible  []row
}

func newMarket(r *rig.Rig) *market {
	topic := r.Stream("quotes", api.Settings{Signatures: api.Required})
	return &market{r: r, topic: topic, basic: r.User("basic", "read stream:"+topic), producer: r.User("exchange", "write stream:"+topic).Signing()}
}

// publish writes n quotes, taking the symbols in turn.
func (m *market) publish(n int, symbols ...string) {
	const quote = `{"symbol":%q,"price":%d.50,"trader":%q}`
	records := make([]*kgo.Record, n)
	for i := range records {
		symbol := symbols[i%len(symbols)]
		records[i] = &kgo.Record{
			Topic: m.topic, Value: fmt.Appendf(nil, quote, symbol, m.end, "a trader"), Headers: []kgo.RecordHeader{{Key: "topic", Value: []byte(m.topic)}},
		}
		if symbol == "ACME" || symbol == "INIT" {
			m.visible = append(m.visible, row{m.topic, m.end, fmt.Sprintf(quote, symbol, m.end, "***")})
		}
		m.end++
	}
	m.r.Must(m.producer.ProduceSync(m.r.Context(), records...).FirstErr())
}

// withStretches has a stretch of hidden records in the middle of the log, and another at its end.
func (m *market) withStretches(hidden int) *market {
	m.publish(30, "GLOB", "ACME", "INIT")
	m.publish(hidden, "GLOB", "UMBR")
	m.publish(30, "INIT", "GLOB", "ACME")
	m.publish(hidden, "GLOB", "UMBR")
	return m
}

func TestBasicGetsExactlyItsRowsAcrossAHundredThousandHiddenRecords(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Policy: basicPolicy})
	m := newMarket(r).withStretches(100_000)

	t.Run("Java", func(t *testing.T) {
		weirtest.Slow(t)
		group, admin := r.Name("java"), kadm.NewClient(r.Direct())
		java := start(t, consoleConsumer(t, m.basic, group, []string{m.topic}))
		// What the consumer commits by itself is its position.
		java.await("the position reaches the end", func() bool { return committed(r, admin, group, m.topic) == m.end })
		java.await("every row is printed", func() bool { return len(lines(java.out.String())) >= len(m.visible) })
		sameRows(t, parseRows(t, java.out.String()), m.visible)
	})
	t.Run("kcat", func(t *testing.T) {
		weirtest.Need(t, "kcat")
		sameRows(t, parseRows(t, run(t, kcatToTheEnd(m.basic, r.Name("kcat"), m.topic))), m.visible)
	})
	t.Run("kcat without a group, from inside the last stretch", func(t *testing.T) {
		weirtest.Need(t, "kcat")
		if out := run(t, m.basic.Kcat("-C", "-t", m.topic, "-o", "-5000", "-e")); out != "" {
			t.Errorf("kcat printed %.200q", out)
		}
	})
	t.Run("kafka-go", func(t *testing.T) {
		read := kafkaGo(t, r, m.basic, r.Name("kafka-go"), m.topic)
		got := read(len(m.visible))
		m.publish(1, "ACME") // it shows that nothing came of the last stretch
		sameRows(t, append(got, read(1)...), m.visible)
	})
}
