package quantizers

import (
	"math"
	"sync"

	"blvq/internal/kernels"
)

// smallestSpread stands in for the range of a constant group, and keeps 1/scale finite.
const smallestSpread = 1e-12

var noFit = func() (fit kernels.Fit) {
	for lane := range fit.Error {
		fit.Error[lane] = math.MaxFloat32
	}
	return fit
}()

// polish searches closely around the best fit so far. Its first entry alone is one step of Lloyd's algorithm.
var polish = []kernels.Candidate{{1, 0}, {0.994, 0.05}, {1.006, -0.05}, {0.988, -0.05}, {1.012, 0.05}}

// searchScale finds each lane's best scale for a grid without offset. Trials map the value of largest magnitude
// to somewhere near an end of the grid.
func searchScale(grid *kernels.Grid, x []kernels.Lanes, weights []float32, best *kernels.Fit) {
	var low, high, inverse kernels.Lanes
	kernels.Bounds(&low, &high, x)
	for lane := range inverse {
		extreme := max(high[lane], smallestSpread)
		if -low[lane] > extreme {
			extreme = low[lane]
		}
		inverse[lane] = 1 / extreme
	}
	*best = noFit
	grid.Search(best, x, weights, &inverse, trialsFor(grid).scale)
	invert(&inverse, &best.Scale)
	grid.Search(best, x, weights, &inverse, polish)
}

// searchScaleAndOffset does the same for a grid of 0..n with an offset. Trials spread the values' range over about
// n levels. If coverZero, the range is stretched to include zero, for formats whose offset cannot be positive.
func searchScaleAndOffset(grid *kernels.Grid, x []kernels.Lanes, weights []float32, coverZero bool, best *kernels.Fit) {
	var low, high, inverse kernels.Lanes
	kernels.Bounds(&low, &high, x)
	for lane := range inverse {
		if coverZero {
			low[lane] = min(low[lane], 0)
		}
		inverse[lane] = 1 / max(high[lane]-low[lane], 1e-4*abs(low[lane]), smallestSpread)
	}
	*best = noFit
	grid.SearchWithOffset(best, x, weights, &low, &inverse, trialsFor(grid).withOffset)
	for range 2 {
		origin := best.Offset
		invert(&inverse, &best.Scale)
		grid.SearchWithOffset(best, x, weights, &origin, &inverse, polish)
	}
	if coverZero {
		_, top := grid.Range()
		for lane := range best.Offset {
			if best.Offset[lane] > 0 || best.Scale[lane] < 0 {
				best.Scale[lane], best.Offset[lane] = (high[lane]-low[lane])/top, low[lane]
			}
		}
	}
}

func invert(dst, x *kernels.Lanes) {
	for lane, value := range x {
		dst[lane] = 1 / value
	}
}

func abs(x float32) float32 { return max(x, -x) }

// trials are the candidates of the two searches, for one grid.
type trials struct{ scale, withOffset []kernels.Candidate }

var trialsByGrid sync.Map

func trialsFor(grid *kernels.Grid) *trials {
	known, ok := trialsByGrid.Load(grid)
	if !ok {
		known, _ = trialsByGrid.LoadOrStore(grid, newTrials(grid))
	}
	return known.(*trials)
}

// newTrials lets the extreme value overshoot the grid, and be clipped, or fall short of its end. Twice as many trials
// remove only about 1% more of the error.
func newTrials(grid *kernels.Grid) *trials {
	t := &trials{}
	sweep := func(end, short, over, step float32) {
		sign := end / abs(end)
		for reach := abs(end) - short; reach < abs(end)+over; reach += step {
			t.scale = append(t.scale, kernels.Candidate{sign * reach})
		}
	}
	low, high := grid.Range()
	switch {
	case grid.IsTable():
		sweep(low, 24, 27, 5)
		sweep(high, 15, 21, 5)
	case low == 0:
		sweep(high, 3, 1, 0.25)
	case low == -high:
		sweep(high, 8, 0.6, 0.5)
	default:
		sweep(low, 0.5-low/8, 1.3, 0.25)
		sweep(high, 0.3, 0.8, 0.3)
	}
	for under := float32(-0.8); under < 0.9; under += 0.4 {
		for over := float32(-0.8); over < 0.9; over += 0.4 {
			t.withOffset = append(t.withOffset, kernels.Candidate{high + under + over, -under})
		}
	}
	return t
}
