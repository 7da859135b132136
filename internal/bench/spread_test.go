package bench

import "testing"

func TestASpreadIsTheMedianAndTheExtremes(t *testing.T) {
	for want, values := range map[Spread][]float64{{}: nil, {5, 5, 5}: {5}, {2, 1, 9}: {9, 1, 2}, {2.5, 1, 9}: {3, 9, 1, 2}} {
		if got := spreadOf(values); got != want {
			t.Errorf("%v: got %v, want %v", values, got, want)
		}
	}
}

func TestARatioIsTakenWithinEachRepeat(t *testing.T) {
	if got, want := ratioOf([]float64{2, 30, 400}, []float64{1, 100, 100}), (Spread{2, 0.3, 4}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, under := range [][]float64{nil, {0}} {
		if got := ratioOf([]float64{1}, under); got != (Spread{}) {
			t.Errorf("over %v: got %v", under, got)
		}
	}
}

func TestPercentilesGoByNearestRank(t *testing.T) {
	var sorted []int
	for i := range 1000 {
		sorted = append(sorted, i+1)
	}
	for p, want := range map[float64]int{0: 1, 50: 500, 99: 990, 99.9: 999, 100: 1000} {
		if got := percentile(sorted, p); got != want {
			t.Errorf("p%v: got %d, want %d", p, got, want)
		}
	}
	if got := percentile([]int{1, 2, 3}, 99); got != 3 {
		t.Errorf("p99 of three: got %d", got)
	}
}

func TestTheFloorIsTheRelayPlusTheBareWorkOfTheSameRepeat(t *testing.T) {
	repeats := func(costs ...cost) (trials []trial) {
		for _, c := range costs {
			trials = append(trials, trial{costs: map[string]cost{Produce: c}})
		}
		return trials
	}
	c := comparison{
		trials: map[string][]trial{
			Relay:      repeats(cost{10, 1e9, 1000, 1}, cost{10, 1e9, 3000, 1}),
			RelayTuned: repeats(cost{10, 1e9, 500, 1}, cost{10, 1e9, 1000, 1}),
			RelaySized: repeats(cost{40, 1e9, 1, 1}, cost{40, 1e9, 1, 1}),
			Sealed:     repeats(cost{20, 1e9, 3000, 10}, cost{20, 1e9, 16000, 10}),
			"other":    repeats(cost{1, 1e9, 450, 50}, cost{1, 1e9, 2400, 50}),
		},
		bare: map[string]map[string][]float64{Produce: {Sealed: {50, 100}}},
	}
	if row := c.row(&arm{name: Sealed}, Produce); row.Floor != (Spread{275, 150, 400}) || row.CPUOverFloor != (Spread{1.5, 1, 2}) || row.RateOverRelaySized.Median != 0.5 || row.CPUOverTunedFloor != (Spread{2.75, 1.5, 4}) {
		t.Errorf("%+v", row)
	}
	if row := c.row(&arm{name: "other", encrypts: true}, Produce); row.Against != Sealed || row.CPUOverWeir != (Spread{3, 3, 3}) || row.MemoryOverWeir.Median != 5 {
		t.Errorf("%+v", row)
	}
}
