package quantizers

import (
	"math"
	"sync"

	"blvq/internal/kernels"
	"blvq/internal/parallel"
)

// A Covariance is the sum of xᵀx over samples x: of a matrix's inputs, or of the gradients of its outputs.
type Covariance struct {
	// Sums is square, and only its lower triangle is read.
	Sums kernels.Matrix
	// Damping is the share by which correlations are shrunk towards zero, since other samples do not have all of them.
	Damping float32

	// sweeps holds a func() (*sweep, error) for each shape of block.
	sweeps sync.Map
}

// Variances returns the diagonal.
func (c *Covariance) Variances() []float32 {
	variances := make([]float32, c.Sums.Rows)
	for i := range variances {
		variances[i] = c.Sums.Row(i)[i]
	}
	return variances
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// inverseSpreads returns what scales each variable to a variance of 1, or 0 for one that was always zero.
func (c *Covariance) inverseSpreads() []float32 {
	inverse := c.Variances()
	for i, variance := range inverse {
		if inverse[i] = 0; variance > 1e-30 {
			inverse[i] = 1 / sqrt(variance)
		}
	}
	return inverse
}

// whitener returns the inverse Cholesky factor of the damped correlations, with variables in the given order.
// Correlations are factored, not covariances, whose range is beyond float32.
func (c *Covariance) whitener(order []int, damping float32) (kernels.Matrix, error) {
	inverse, correlations := c.inverseSpreads(), kernels.NewMatrix(len(order), len(order))
	parallel.For(len(order), func(i int) {
		a, row := order[i], correlations.Row(i)
		for j, b := range order[:i] {
			row[j] = c.Sums.Values[max(a, b)*c.Sums.Stride+min(a, b)] * inverse[a] * inverse[b] * (1 - damping)
		}
		row[i] = 1
	})
	return kernels.InverseCholesky(correlations)
}

// inverseCorrelations returns the inverse of the damped correlations.
func (c *Covariance) inverseCorrelations() (kernels.Matrix, error) {
	whitener, err := c.whitener(inSequence(c.Sums.Rows), c.Damping)
	if err != nil {
		return whitener, err
	}
	root := transposed(whitener)
	return root.Times(root), nil
}

func transposed(m kernels.Matrix) kernels.Matrix {
	return kernels.Transposed(m, nil, &kernels.Buffer{})
}

// scaledColumns returns a copy of m with each column times its factor.
func scaledColumns(m kernels.Matrix, factors []float32) kernels.Matrix {
	scaled := kernels.NewMatrix(m.Rows, m.Columns)
	for r := range m.Rows {
		copy(scaled.Row(r), m.Row(r))
		kernels.Multiply(scaled.Row(r), factors)
	}
	return scaled
}

// columnSquares returns the sum of squares of each column.
func columnSquares(m kernels.Matrix) []float32 {
	sums := make([]float32, m.Columns)
	for r := range m.Rows {
		kernels.AddSquares(sums, m.Row(r))
	}
	return sums
}
