package quantizers

import (
	"cmp"
	"slices"

	"blvq/internal/kernels"
)

// pruneSteps is the number of groups in which columns go. Those of one group are judged as if each went alone.
const pruneSteps = 24

// Prune chooses which columns of a matrix to keep, and returns them in order, with weights that make up for the rest as
// far as the kept inputs predict theirs. The last column is always kept, so that it can be a bias.
//
// This is Optimal Brain Surgeon (Hassibi and Stork, 1993) on whole columns. With P the inverse of the inputs'
// covariance and G that of the outputs' gradients, column j costs wᵀGw / P[j][j].
func Prune(weights kernels.Matrix, inputs, outputs *Covariance, count int) (kept []int, repaired kernels.Matrix, err error) {
	precision, err := inputs.inverseCorrelations()
	if err != nil {
		return nil, repaired, err
	}
	inverse, spreads := inputs.inverseSpreads(), inputs.Variances()
	for i, variance := range spreads {
		spreads[i] = sqrt(variance)
	}
	// Each row of columns is a column of the weights, for inputs of variance 1.
	columns, felt := transposed(scaledColumns(weights, spreads)), outputs.damped(1)
	changes := kernels.NewMatrix(columns.Rows, columns.Columns)
	kept = inSequence(weights.Columns)
	step := (len(kept) - count + pruneSteps - 1) / pruneSteps
	for len(kept) > count {
		costs, weighted := make([]float32, columns.Rows), columns.Times(felt)
		candidates := kept[:len(kept)-1]
		for _, j := range candidates {
			costs[j] = kernels.Dot(columns.Row(j), weighted.Row(j)) / precision.Row(j)[j]
		}
		slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(costs[a], costs[b]) })
		n := min(step, len(kept)-count)
		if err := eliminate(kept[:n], precision, columns, changes); err != nil {
			return nil, repaired, err
		}
		kept = kept[n:]
	}
	slices.Sort(kept)
	all := scaledColumns(transposed(changes), inverse)
	for r := range all.Rows {
		kernels.Add(all.Row(r), weights.Row(r))
	}
	return kept, all.PickColumns(kept), nil
}

// eliminate zeroes some rows of columns at the least cost, adds that change to changes too, and leaves in precision
// that of the other inputs.
func eliminate(gone []int, precision, columns, changes kernels.Matrix) error {
	ofGone := precision.PickRows(gone)
	whitener, err := kernels.InverseCholesky(ofGone.PickColumns(gone))
	if err != nil {
		return err
	}
	shares := transposed(ofGone).Times(whitener)
	negated := kernels.NewMatrix(shares.Rows, shares.Columns)
	kernels.Affine(negated.Values, shares.Values, -1, 0)
	lost := transposed(columns.PickRows(gone)).Times(whitener)
	columns.AddTimes(negated, lost)
	changes.AddTimes(negated, lost)
	precision.AddTimes(negated, shares)
	return nil
}
