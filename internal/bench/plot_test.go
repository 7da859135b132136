package bench

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestThePlotKeepsNamesAsText(t *testing.T) {
	const name = `<a>&"</text>`
	r := Results{Machine: Machine{CPU: "<script>\x00"}, Throughput: []ThroughputRow{
		{Direction: Produce, Arm: Direct},
		{Direction: Produce, Arm: Sealed, CPU: Spread{1500, 1400, 1700}, Floor: Spread{Median: 1200}},
		{Direction: Consume, Arm: name},
	}}
	var drawn struct {
		Text []string `xml:"text"`
	}
	plot := r.Plot()
	check(t, xml.Unmarshal(plot, &drawn))
	if !slices.Contains(drawn.Text, name) || !slices.Contains(drawn.Text, "1.50") || slices.Contains(drawn.Text, Direct) {
		t.Errorf("the texts are %q", drawn.Text)
	}
	if strings.Contains(string(plot), "<script") || strings.Contains(string(plot), "NaN") || strings.Count(string(plot), floorColor) != 2 {
		t.Errorf("want no script, no NaN, and a floor in the legend and on one bar:\n%s", plot)
	}
}
