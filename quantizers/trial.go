package quantizers

import (
	"math"
	"slices"

	"blvq/internal/kernels"
)

// dampings are the candidates. The last leaves no correlation.
var dampings = []float32{0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1}

// A Trial tries dampings of a covariance on samples that are not part of it.
type Trial struct {
	*Covariance
	heldOut kernels.Matrix // in units of each variable's spread
	rungs   map[float32]*rung
}

// A rung is the work that goes with one damping. It has no whitener if float32 could not factor the correlations.
type rung struct{ whitener, white kernels.Matrix }

// NewTrial prepares trials on held-out rows.
func NewTrial(c *Covariance, heldOut kernels.Matrix) *Trial {
	return &Trial{c, scaledColumns(heldOut, c.inverseSpreads()), map[float32]*rung{}}
}

func narrow(m kernels.Matrix) *kernels.Narrow { return new(kernels.Narrow).Set(m) }

func (t *Trial) at(damping float32) *rung {
	if t.rungs[damping] == nil {
		t.rungs[damping] = &rung{}
		if whitener, err := t.whitener(inSequence(t.Sums.Rows), damping); err == nil {
			t.rungs[damping] = &rung{whitener, t.heldOut.Times(narrow(whitener))}
		}
	}
	return t.rungs[damping]
}

func inSequence(n int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	return order
}

// descend walks along the dampings from a guess, for as long as the loss falls.
func (t *Trial) descend(guess float32, lossAt func(*rung) float32) (damping, loss float32) {
	try := func(i int) float32 {
		if i < 0 || i >= len(dampings) || t.at(dampings[i]).whitener.Rows == 0 {
			return math.MaxFloat32
		}
		return lossAt(t.at(dampings[i]))
	}
	start := slices.Index(dampings, guess)
	if start < 0 {
		start = len(dampings) / 2
	}
	best, loss := start, try(start)
	for _, step := range []int{1, -1} {
		for i := start + step; i < len(dampings) && (best == i-step); i += step {
			if next := try(i); next < loss || loss == math.MaxFloat32 && step > 0 {
				best, loss = i, next
			}
		}
	}
	return dampings[best], loss
}

// ChooseDamping sets the damping with which feedback leaves the least error on the held-out rows, and returns that
// error's share of the error without feedback. A good guess saves time.
func (t *Trial) ChooseDamping(guess float32) (share float32) {
	// Feedback leaves, of each variable, what the others before it do not predict.
	variances := t.Variances()
	damping, loss := t.descend(guess, func(r *rung) (loss float32) {
		for i, squares := range columnSquares(r.white) {
			pivot := r.whitener.Row(i)[i]
			loss += variances[i] * squares / (pivot * pivot)
		}
		return loss
	})
	t.Damping = damping
	if plain := kernels.Dot(variances, columnSquares(t.heldOut)); plain > 0 {
		return loss / plain
	}
	return 1
}

// Regress returns the weights that best predict outputs y from the inputs x, by ridge regression, and the damping
// that it found best. products is the sum of yᵀx, heldOut is y for the held-out rows, and importance weighs its columns.
func (t *Trial) Regress(products, heldOut kernels.Matrix, importance []float32, guess float32) (weights kernels.Matrix, damping float32) {
	inverse := t.inverseSpreads()
	products = scaledColumns(products, inverse)
	type fit struct {
		slopes kernels.Matrix // on whitened inputs
		trust  float32
	}
	fits := map[*rung]fit{}
	damping, _ = t.descend(guess, func(r *rung) float32 {
		slopes := products.Times(narrow(r.whitener))
		predicted := r.white.Times(narrow(slopes))
		size, agreement := kernels.Dot(importance, columnSquares(predicted)), float32(0)
		for i := range predicted.Rows {
			kernels.Multiply(predicted.Row(i), importance)
			agreement += kernels.Dot(predicted.Row(i), heldOut.Row(i))
		}
		// A prediction is believed only as far as it came true.
		trust := float32(0)
		if size > 0 && agreement > 0 {
			trust = min(agreement/size, 1)
		}
		fits[r] = fit{slopes, trust}
		return trust * (trust*size - 2*agreement)
	})
	best := t.at(damping)
	kernels.Affine(inverse, inverse, fits[best].trust, 0)
	return scaledColumns(fits[best].slopes.Times(narrow(transposed(best.whitener))), inverse), damping
}
