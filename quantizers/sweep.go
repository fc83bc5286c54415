package quantizers

import (
	"cmp"
	"slices"
	"sync"

	"blvq/internal/kernels"
	"blvq/internal/parallel"
)

// A sweep is a covariance H, factored for one order of columns. If each position k aims for
//
//	weight[k] + Σ shares[k][j] * miss[j], over j < k
//
// and its code misses that by miss[k], the row's output error eᵀHe is Σ costs[k] * miss[k]².
type sweep struct {
	order  []int // the column at each position
	shares kernels.View
	costs  []float32
}

// A shape is the lengths of a block and of the groups in it.
type shape [2]int

func (c *Covariance) sweepFor(s shape) (*sweep, error) {
	once, _ := c.sweeps.LoadOrStore(s, sync.OnceValues(func() (*sweep, error) { return c.newSweep(s) }))
	return once.(func() (*sweep, error))()
}

func (c *Covariance) newSweep(blocks shape) (*sweep, error) {
	n := c.Sums.Rows
	weights := make([]float32, n)
	normalize(weights, c.Variances())
	s := &sweep{order: heaviestFirst(weights, blocks), costs: make([]float32, n), shares: kernels.View{Stride: n + 16}}

	// The last position comes first, so that each pivot is a column's variance given all that are swept after it.
	reversed := slices.Clone(s.order)
	slices.Reverse(reversed)
	x, err := c.whitener(reversed, c.Damping)
	if err != nil {
		return nil, err
	}
	roots := make([]float32, n) // of costs
	for k, column := range s.order {
		roots[k] = sqrt(weights[column]) / x.Row(n - 1 - k)[n-1-k]
		s.costs[k] = roots[k] * roots[k]
	}
	s.shares.Values = kernels.Floats(n * s.shares.Stride)
	turned := transposed(x)
	parallel.For(n, func(k int) {
		factor, source := -1/sqrt(weights[s.order[k]]), turned.Row(n-1-k)
		for j, root := range roots[:k] {
			s.shares.Values[k*s.shares.Stride+j] = source[n-1-j] * root * factor
		}
	})
	return s, nil
}

// heaviestFirst orders columns so that those that matter most have the most columns left to make up for them. Blocks
// stay together, and so do the groups inside them.
func heaviestFirst(weights []float32, blocks shape) []int {
	order := inSequence(len(weights))
	for _, size := range []int{1, blocks[1], blocks[0]} {
		sums := make([]float32, len(weights)/size)
		for column, weight := range weights {
			sums[column/size] += weight
		}
		slices.SortStableFunc(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(sums[b/size], sums[a/size]), cmp.Compare(a/size, b/size))
		})
	}
	return order
}
