package quantizers_test

import (
	"math"
	"slices"
	"testing"

	"blvq/internal/kernels"
	"blvq/internal/testkit"
	"blvq/quantizers"
)

func TestPruningDropsWhatOtherInputsPredictAndKeepsTheOutput(t *testing.T) {
	const width, outputs, dead, twin, original = 70, 9, 3, 20, 41
	for seed := range uint64(5) {
		x, weights := kernels.MatrixOf(normal(seed, 3000*width), width), kernels.MatrixOf(normal(seed+10, outputs*width), width)
		for r := range x.Rows {
			row := x.Row(r)
			row[dead], row[twin], row[width-1] = 0, -30*row[original], 1
		}
		inputs := covarianceOf(x.Values, width)
		inputs.Damping = 0.003
		kept, repaired, err := quantizers.Prune(weights, inputs, covarianceOf(normal(seed+20, 100*outputs), outputs), width-2)
		testkit.Check(err)
		if slices.Contains(kept, dead) || slices.Contains(kept, twin) == slices.Contains(kept, original) || kept[len(kept)-1] != width-1 {
			t.Errorf("seed %d: kept %v", seed, kept)
		}
		got, want := x.PickColumns(kept).Times(repaired).Values, x.Times(weights).Values
		kernels.Affine(got, got, -1, 0)
		if kernels.Add(got, want); !(kernels.Dot(got, got) < 1e-4*kernels.Dot(want, want)) {
			t.Errorf("seed %d: squared error %v of %v", seed, kernels.Dot(got, got), kernels.Dot(want, want))
		}
	}
}

func TestACompromiseBalancesThePullOfBothUses(t *testing.T) {
	const width, weight = 50, 3
	a, b := kernels.MatrixOf(normal(1, 80*width), width), kernels.MatrixOf(normal(2, 80*width), width)
	gap := kernels.MatrixOf(normal(3, width), width)
	moved := gap.Times(testkit.Must(covarianceOf(a.Values, width).Compromise(covarianceOf(b.Values, width), weight)))
	kernels.Affine(gap.Values, gap.Values, -1, 0)
	kernels.Add(gap.Values, moved.Values)
	// The gradient of |x·e|² is xᵀx·e, and at the least cost the two cancel.
	pull := func(x, e kernels.Matrix) []float32 {
		return e.Times(x).Times(kernels.Transposed(x, nil, &kernels.Buffer{})).Values
	}
	back, forth := pull(a, moved), pull(b, gap)
	for i := range back {
		if math.Abs(float64(back[i]+weight*forth[i])) > 1 {
			t.Errorf("column %d is pulled by %v and %v", i, back[i], weight*forth[i])
		}
	}
}
