package calibrate

import (
	"math"

	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/layouts/gguf"
	"blvq/quantizers"
)

// An impact is what the survey knows of one matrix. Rows of input count by the square of their gradient.
type impact struct {
	// Inputs and Outputs are the sums of squares of each column's input and of each row's gradient.
	Inputs, Outputs []float32
	// Squares is the mean square weight of each column, with rows counted by their outputs.
	Squares []float32
	// Share is the part of an error's cost that feedback leaves.
	Share float32
	// Weights has the square of each row's gradient, by batch.
	Weights [][]float32
	// Lookups has, for the token embedding, the squares of the gradients that reach each row as an input.
	Lookups []float32
	// Covariance is that of the outputs' gradients, unless they are too many. For the token embedding and the head,
	// it is that of what a row is multiplied with.
	Covariance spilled
	Damping    float32
}

// A tally is an impact in the making.
type tally struct {
	impact
	ofInputs, ofGradients *moments // either may be nil
}

// maxGradientRows bounds a covariance of gradients. Those of a whole FFN are slow to gather, and remove little error.
const maxGradientRows = 1024

func newTally(columns, rows, batches int, o SurveyOptions) *tally {
	t := &tally{Inputs: make([]float32, columns), Outputs: make([]float32, rows), Weights: make([][]float32, batches), Share: 1}
	if rows <= maxGradientRows {
		t.ofGradients = newMoments(rows)
	}
	if o.Sensitivities {
		t.ofInputs = newMoments(columns)
	}
	return t
}

func (t *tally) add(batch int, input, gradient kernels.Matrix, isHeldOut bool) {
	lengths := make([]float32, input.Rows)
	parallel.Spans(input.Rows, 64, func(from, to int) {
		for r := from; r < to; r++ {
			lengths[r] = sqrt(kernels.Dot(gradient.Row(r), gradient.Row(r)))
		}
	})
	parallel.For(2, func(side int) {
		row := make([]float32, input.Columns)
		for r, length := range lengths {
			if side == 0 {
				kernels.Affine(row, input.Row(r), length, 0)
				kernels.AddSquares(t.Inputs, row)
			} else {
				kernels.AddSquares(t.Outputs, gradient.Row(r))
			}
		}
	})
	if t.ofInputs != nil {
		t.ofInputs.add(input.Values, nil, lengths, isHeldOut)
	}
	if t.ofGradients != nil {
		t.ofGradients.add(gradient.Values, nil, nil, isHeldOut)
	}
	kernels.Multiply(lengths, lengths)
	t.Weights[batch] = append(t.Weights[batch], lengths...)
}

func (t *tally) finish(file *scratch, inputGuess, gradientGuess *dampings) *impact {
	result := t.impact
	if t.ofGradients != nil {
		result.Share, _ = t.ofGradients.finish(gradientGuess, nil)
		result.keep(file, t.ofGradients)
	}
	if t.ofInputs != nil {
		share, _ := t.ofInputs.finish(inputGuess, nil)
		result.Share *= share
	}
	return &result
}

func (i *impact) weigh(t *gguf.Tensor) error {
	defer t.Data.Release()
	i.Squares = make([]float32, t.Columns())
	row, total := make([]float32, t.Columns()), kernels.Sum(i.Outputs)+1e-30
	for r, output := range i.Outputs {
		values, err := t.Decode(r, r+1, row)
		if err != nil {
			return err
		}
		kernels.Affine(row, values, sqrt(output/total), 0)
		kernels.AddSquares(i.Squares, row)
	}
	return nil
}

// keep spills a covariance, if it is in one run.
func (i *impact) keep(file *scratch, m *moments) {
	if len(m.runs) == 1 {
		i.Covariance, i.Damping = file.put(m.runs[0].Sums.Values), m.runs[0].Damping
	}
}

// covariance returns a tensor's gradients' covariance, or nil, after each gradient has gone through a linear change.
func (s *Survey) covariance(tensor string, change func(rows []float32) []float32) *quantizers.Covariance {
	i := s.Impacts[tensor]
	if i.Covariance.Count == 0 {
		return nil
	}
	n := int(math.Sqrt(float64(i.Covariance.Count)))
	sums := kernels.MatrixOf(s.file.get(kernels.Floats(n*n), i.Covariance), n)
	sums.MirrorLower()
	for range 2 {
		changed := change(sums.Values)
		half := kernels.MatrixOf(changed, len(changed)/sums.Rows)
		sums = kernels.NewMatrix(half.Columns, half.Rows)
		kernels.Transpose(sums.View, half.View, half.Rows, half.Columns)
	}
	return &quantizers.Covariance{Sums: sums, Damping: i.Damping}
}
