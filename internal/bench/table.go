package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
)

// A page is titled tables.
type page struct{ bytes.Buffer }

// table leaves out a table that has no rows.
func (p *page) table(title, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(p, "\n%s\n", title)
	var aligned bytes.Buffer
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Split(header, "|")}, rows...) {
		fmt.Fprintf(w, "  %s\n", strings.Join(row, "\t"))
	}
	_ = w.Flush() // to memory
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(p, strings.TrimRight(line, " \n"))
	}
}

// WriteTables writes the results for a person to read.
func (r *Results) WriteTables(w io.Writer) error {
	var p page
	fmt.Fprintln(&p, r.setting())
	for _, peer := range r.Peers {
		fmt.Fprintf(&p, "%s: %s\n", peer.Name, peer.Version)
	}
	fmt.Fprintf(&p, "Repeats: %d. A figure is their median, with the least and the most in brackets.\n", r.Settings.Repeats)
	r.throughputTables(&p)
	r.latencyTable(&p)
	r.scaleTable(&p)
	r.memoryTable(&p)
	r.storageTable(&p)
	_, err := p.WriteTo(w)
	return err
}

// setting is the line that says where the figures were taken.
func (r *Results) setting() string {
	m, cluster := r.Machine, fmt.Sprintf("brokers: %d", r.Brokers)
	if r.Embedded {
		cluster = "the embedded broker, which is only for trying"
	}
	return fmt.Sprintf("%s, %d cores, %s, %s; %s; compression: %s", cmp.Or(m.CPU, "unknown CPU"), m.Cores, m.OS, m.Go, cluster, r.Settings.Compression)
}

func (r *Results) throughputTables(p *page) {
	var peers, filters [][]string
	for _, group := range r.groups() {
		var rows [][]string
		for _, t := range group {
			rows = append(rows, []string{
				t.Arm, t.RecordsPerSecond.in(1e3), figure(t.BytesPerSecond.Median / 1e6), t.CPU.in(1), figure(t.Floor.Median), t.CPUOverFloor.in(1),
				figure(t.CPUOverTunedFloor.Median), t.RateOverRelaySized.in(1), figure(t.PeakMemory.Median / 1e6), figure(t.MeanBatch / 1024), figure(t.StoredPerRecord),
			})
			if t.CPUOverWeir != (Spread{}) {
				peers = append(peers, []string{t.Arm, t.Against, t.Direction, t.String(), t.CPUOverWeir.in(1), t.MemoryOverWeir.in(1)})
			}
			if t.Arm == Filtered && t.Direction == Consume && t.CPU.Min > 0 {
				filters = append(filters, []string{t.String(), Spread{1e9 / t.CPU.Median, 1e9 / t.CPU.Max, 1e9 / t.CPU.Min}.in(1e3)})
			}
		}
		p.table(group[0].title(), "arm|k records/s|MB/s|CPU ns/record|floor|CPU/floor|/tuned|rate/relay-sized|peak MB|batch KiB|stored B/record", rows)
	}
	p.table("Opening, a row filter that passes half, and one mask", "shape|k records examined per CPU-second", filters)
	p.table("Peers, as multiples of Weir", "peer|against|direction|shape|CPU/record|peak memory", peers)
}

func (r *Results) latencyTable(p *page) {
	var rows [][]string
	for _, l := range r.Latency {
		rows = append(rows, []string{l.String(), l.Arm, figure(l.Offered / 1e3), l.P50.in(1), l.P99.in(1), l.P999.in(1), l.P99OverRelay.in(1), figure(l.MeanBatch / 1024)})
	}
	p.table("Latency from producer to consumer, at half of the sealed arm's full load", "shape|arm|k records/s|p50 ms|p99 ms|p99.9 ms|p99/relay|batch KiB", rows)
}

func (r *Results) scaleTable(p *page) {
	var rows [][]string
	for _, s := range r.Scale {
		rows = append(rows, []string{fmt.Sprintf("%s, %d to %d", s.What, s.From, s.To), s.Direction, s.BaseCPU.in(1), s.CPU.in(1), s.CPUOverBase.in(1), figure(s.MeanBatch / 1024)})
	}
	if len(rows) > 0 {
		p.table("Scale, sealed: "+r.Scale[0].String(), "ten times the|direction|CPU ns/record before|after|after/before|batch KiB", rows)
	}
}

func (r *Results) memoryTable(p *page) {
	m := r.Memory
	if m == nil {
		return
	}
	title := fmt.Sprintf("Memory, sealed: %v; %d consumers of %d users, %d of them stalled, for %.1f s", m.Shape, m.Consumers, m.Users, m.Stalled, m.Seconds)
	p.table(title, "idle MB|peak MB|limits.buffers MB|peak-buffers MB|k produced/s|k consumed/s", [][]string{{
		figure(float64(m.Idle) / 1e6), figure(float64(m.Peak) / 1e6), figure(float64(m.Budget) / 1e6),
		fmt.Sprintf("%+.0f", float64(m.Peak-m.Budget)/1e6), figure(m.ProducedPerSecond / 1e3), figure(m.ConsumedPerSecond / 1e3),
	}})
}

func (r *Results) storageTable(p *page) {
	var rows [][]string
	for _, s := range r.Storage {
		rows = append(rows, []string{
			strings.ReplaceAll(client.Printable([]byte(s.Data)), "\t", " "), node.Size(s.Batch).String(), strconv.Itoa(s.Records), strconv.Itoa(s.Values), strconv.Itoa(s.Unencrypted),
			strconv.Itoa(s.SealedByRecord), figure(s.RecordOverUnencrypted), strconv.Itoa(s.SealedByBatch), figure(s.BatchOverUnencrypted),
		})
	}
	p.table("Bytes stored, from producers that use zstd", "data|batch|records|values|unencrypted|sealed by record|/unencrypted|sealed by batch|/unencrypted", rows)
}

// groups splits the throughput rows by shape and direction.
func (r *Results) groups() (groups [][]ThroughputRow) {
	for rows := r.Throughput; len(rows) > 0; {
		end := slices.IndexFunc(rows, func(t ThroughputRow) bool { return t.title() != rows[0].title() })
		if end < 0 {
			end = len(rows)
		}
		groups, rows = append(groups, rows[:end]), rows[end:]
	}
	return groups
}

func (t ThroughputRow) title() string {
	return fmt.Sprintf("%s%s: %v", strings.ToUpper(t.Direction[:1]), t.Direction[1:], t.Shape)
}

// in writes a spread as a multiple of unit.
func (s Spread) in(unit float64) string {
	if s.Min == s.Max {
		return figure(s.Median / unit)
	}
	return fmt.Sprintf("%s (%s-%s)", figure(s.Median/unit), figure(s.Min/unit), figure(s.Max/unit))
}

// figure writes about three digits, and a dash for what was not measured.
func figure(v float64) string {
	if v == 0 {
		return "-"
	}
	return strconv.FormatFloat(v, 'f', min(max(2-int(math.Floor(math.Log10(v))), 0), 2), 64)
}
