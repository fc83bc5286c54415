package quantizers

import "blvq/internal/kernels"

// damped returns the whole matrix, with its correlations shrunk, times a weight.
func (c *Covariance) damped(weight float32) kernels.Matrix {
	m := kernels.NewMatrix(c.Sums.Rows, c.Sums.Rows)
	for i := range m.Rows {
		kernels.Affine(m.Row(i)[:i], c.Sums.Row(i)[:i], weight*(1-c.Damping), 0)
		m.Row(i)[i] = weight * c.Sums.Row(i)[i]
	}
	m.MirrorLower()
	return m
}

// Plus returns the covariance of a row that has two uses, of which the other counts by a weight. It is damped already.
func (c *Covariance) Plus(other *Covariance, weight float32) *Covariance {
	sums := c.damped(1)
	kernels.Add(sums.Values, other.damped(weight).Values)
	return &Covariance{Sums: sums}
}

// Compromise tells how far a row should move from its best values for this use, towards those for another. With their
// difference d, the move d.Times(M) costs both uses together least: M is (C + weight·O)⁻¹·weight·O.
func (c *Covariance) Compromise(other *Covariance, weight float32) (kernels.Matrix, error) {
	both := c.Plus(other, weight)
	precision, err := both.inverseCorrelations()
	if err != nil {
		return precision, err
	}
	inverse := both.inverseSpreads()
	return scaledColumns(transposed(scaledColumns(precision, inverse)), inverse).Times(other.damped(weight)), nil
}
