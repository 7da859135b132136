package bench

import (
	"math"
	"slices"
)

// A Spread sums up a figure's repeats. Its zero value is a figure that was not measured.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func spreadOf(values []float64) Spread {
	if len(values) == 0 {
		return Spread{}
	}
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return Spread{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[0], sorted[n-1]}
}

// ratioOf divides within each repeat, so that a slow spell of the machine weighs on both
// sides. There is no ratio if a side is missing, or a clock was too coarse to move.
func ratioOf(over, under []float64) Spread {
	if len(over) != len(under) || slices.Contains(over, 0) || slices.Contains(under, 0) {
		return Spread{}
	}
	ratios := make([]float64, len(over))
	for i := range over {
		ratios[i] = over[i] / under[i]
	}
	return spreadOf(ratios)
}

// column takes one figure from each repeat.
func column[T any](repeats []T, figure func(T) float64) (values []float64) {
	for _, repeat := range repeats {
		values = append(values, figure(repeat))
	}
	return values
}

// percentile is the least of the sorted values that p percent of them do not exceed.
func percentile[T any](sorted []T, p float64) T {
	rank := int(math.Ceil(p*float64(len(sorted))/100 - 1e-9))
	return sorted[max(rank, 1)-1]
}
