package calibrate

import (
	"cmp"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/kernels"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

const (
	// maxRun bounds a covariance. Wider rows are cut into runs, and correlations between runs are ignored.
	maxRun = 4096
	// trialRows is enough held-out rows to choose a damping.
	trialRows = 1536
)

// moments gathers the covariance of rows x and, if they are given, their products with rows y.
type moments struct {
	columns  int
	runs     []*quantizers.Covariance
	products kernels.Matrix // the sum of yᵀx
	// heldX and heldY are weighted already.
	heldX, heldY []float32
}

type momentBuffers struct {
	x, y   kernels.Buffer
	narrow kernels.Narrow
}

var momentScratch kernels.Pool[momentBuffers]

func newMoments(columns int) *moments {
	m, runs := &moments{columns: columns}, (columns+maxRun-1)/maxRun
	length := (columns/runs + blocks.MaxBlockLen - 1) / blocks.MaxBlockLen * blocks.MaxBlockLen
	for at := 0; at < columns; at += length {
		n := min(length, columns-at)
		m.runs = append(m.runs, &quantizers.Covariance{Sums: kernels.NewMatrix(n, n)})
	}
	return m
}

func (m *moments) eachRun(visit func(c *quantizers.Covariance, first int)) {
	first := 0
	for _, c := range m.runs {
		visit(c, first)
		first += c.Sums.Rows
	}
}

// add counts each row times its factor, so with the factor's square as its weight. y and factors may be nil.
func (m *moments) add(x, y, factors []float32, isHeldOut bool) {
	rows := len(x) / m.columns
	if y != nil && m.products.Rows == 0 {
		m.products = kernels.NewMatrix(len(y)/rows, m.columns)
	}
	if isHeldOut {
		m.heldX, m.heldY = appendWeighted(m.heldX, x, rows, factors), appendWeighted(m.heldY, y, rows, factors)
		return
	}
	scratch := momentScratch.Get()
	defer momentScratch.Put(scratch)
	var turnedY kernels.Matrix
	if y != nil {
		turnedY = kernels.Transposed(kernels.MatrixOf(y, m.products.Rows), factors, &scratch.y)
	}
	m.eachRun(func(c *quantizers.Covariance, first int) {
		turned := kernels.Transposed(kernels.MatrixOf(x, m.columns).Part(0, first, rows, c.Sums.Rows), factors, &scratch.x)
		if c.Sums.AddGram(turned, scratch.narrow.Set(turned)); y != nil {
			m.products.Part(0, first, turnedY.Rows, c.Sums.Rows).AddTimes(turnedY, &scratch.narrow)
		}
	})
}

func appendWeighted(dst, values []float32, rows int, factors []float32) []float32 {
	dst = append(dst, values...)
	for r, factor := range factors {
		row := dst[len(dst)-len(values):][r*len(values)/rows:][:len(values)/rows]
		kernels.Affine(row, row, factor, 0)
	}
	return dst
}

// spaced returns up to trialRows evenly spaced rows, in place.
func spaced(values []float32, columns int) kernels.Matrix {
	m := kernels.MatrixOf(values, columns)
	step := (m.Rows + trialRows - 1) / trialRows
	m.Rows, m.Stride = m.Rows/step, step*columns
	return m
}

// dampings are the choices for one kind of matrix, which are the first guesses in the next layer.
type dampings struct{ Feedback, Regression float32 }

// guesses holds dampings for each kind of block, and for each of the covariances in it.
type guesses map[[2]int]*dampings

func (g guesses) of(b arch.Block, part int) *dampings {
	key := [2]int{int(b.Mixer), part}
	g[key] = cmp.Or(g[key], &dampings{})
	return g[key]
}

// finish chooses the dampings, and lets the held-out rows join the rest. It returns the share of error that feedback
// leaves and, if there was a y, the weights that predict it. importance weighs y's columns.
func (m *moments) finish(guess *dampings, importance []float32) (share float32, weights kernels.Matrix) {
	heldX, heldY := m.heldX, m.heldY
	m.heldX, m.heldY = nil, nil
	if len(heldX) == 0 {
		for _, c := range m.runs {
			c.Damping = 1
		}
		return 1, weights
	}
	if heldY != nil {
		weights = kernels.NewMatrix(m.products.Rows, m.columns)
	}
	x := spaced(heldX, m.columns)
	m.eachRun(func(c *quantizers.Covariance, first int) {
		trial := quantizers.NewTrial(c, x.Part(0, first, x.Rows, c.Sums.Rows))
		share += trial.ChooseDamping(guess.Feedback) / float32(len(m.runs))
		if guess.Feedback = c.Damping; heldY == nil {
			return
		}
		// Each run predicts all of y, so the runs are averaged.
		var part kernels.Matrix
		part, guess.Regression = trial.Regress(m.products.Part(0, first, weights.Rows, c.Sums.Rows), spaced(heldY, weights.Rows), importance, guess.Regression)
		for r := range part.Rows {
			kernels.Affine(weights.Row(r)[first:][:part.Columns], part.Row(r), 1/float32(len(m.runs)), 0)
		}
	})
	for rows := range slices.Chunk(heldX, 1024*m.columns) {
		m.add(rows, nil, nil, false)
	}
	return share, weights
}
