package calibrate

import (
	"context"
	"errors"
	"maps"
	"slices"

	"blvq/imatrix"
	"blvq/internal/arch"
	"blvq/internal/engine"
	"blvq/internal/kernels"
)

// An exitFunc adds the gradient of batch i's last hidden states to gradient.
type exitFunc func(k *engine.Block, i int, gradient []float32, observe engine.Observer)

// A descent is gradients on their way back through a stack.
type descent struct {
	// Passed counts the blocks behind them, from the exit on.
	Passed    int
	Gradients []floats // by batch
	Guesses   guesses
	Impacts   map[string]*impact
}

// sendBack completes a trace, sends gradients back along it, and returns those of the batches' first hidden states.
func (s *Survey) sendBack(ctx context.Context, t *trace, m *imatrix.Matrix, tick func(), exit exitFunc) ([]floats, error) {
	stack, batches := t.stack, t.batches
	for i := range stack.Blocks {
		if err := t.reach(ctx, i, m); err != nil {
			return nil, err
		}
		tick()
	}
	if err := observeBlock(ctx, stack, len(stack.Blocks)-1, batches, m); err != nil {
		return nil, err
	}

	var hidden kernels.Buffer
	d := &descent{Gradients: make([]floats, len(batches)), Guesses: guesses{}, Impacts: map[string]*impact{}}
	way := newWaypoint(s.shelf, "descent", s.digest, s.options.Sensitivities, stack.Blocks[0].Norm)
	s.waypoints = append(s.waypoints, way)
	for i, block := range slices.Backward(stack.Blocks) {
		if i < len(stack.Blocks)-d.Passed {
			err := s.descend(ctx, stack, i, batches, d, func(k *engine.Block, j int, observe engine.Observer) {
				if b := batches[j]; block.IsExit() {
					d.Gradients[j] = kernels.Floats(len(b.Hidden))
					exit(k, j, d.Gradients[j], observe)
				} else {
					k.Back(t.before(i, j, &hidden), d.Gradients[j], d.Gradients[j], observe)
				}
			})
			if err := errors.Join(err, t.file.err, s.file.err); err != nil {
				return nil, err
			}
			// The exit is always passed anew, since it gathers a tied head's inputs.
			if saved := new(descent); block.IsExit() && way.load(saved) && s.loadCovariances(saved.Impacts) {
				d = saved
			} else {
				way.pass(d)
			}
		}
		for range 3 { // going back takes that much longer
			tick()
		}
	}
	maps.Copy(s.Impacts, d.Impacts)
	return d.Gradients, nil
}

// descend finds the impacts of a block's matrices. back takes one batch's gradients through it.
func (s *Survey) descend(ctx context.Context, stack *engine.Stack, i int, batches []*batch, d *descent, back func(k *engine.Block, batch int, observe engine.Observer)) error {
	block, tallies := stack.Blocks[i], map[string]*tally{}
	err := stack.With(ctx, i, len(batches), func(k *engine.Block, j int) {
		back(k, j, func(tensor string, input, gradient kernels.Matrix) {
			if tallies[tensor] == nil {
				tallies[tensor] = newTally(input.Columns, gradient.Columns, len(batches), s.options)
				switch tensor {
				case arch.TokenEmbedding:
					tallies[tensor].ofInputs = s.embedding
				case arch.Head:
					tallies[tensor].ofInputs, tallies[tensor].ofGradients = newMoments(input.Columns), nil
				}
			}
			tallies[tensor].add(j, input, gradient, batches[j].isHeldOut)
		})
	})
	for part, tensor := range block.Matrices() {
		if err == nil && tensor != arch.TokenEmbedding {
			d.Impacts[tensor] = tallies[tensor].finish(s.file, d.Guesses.of(block, 2*part), d.Guesses.of(block, 2*part+1))
			if tensor == arch.Head {
				d.Impacts[tensor].keep(s.file, tallies[tensor].ofInputs)
			}
			err = d.Impacts[tensor].weigh(stack.Tensor(tensor))
			s.storeCovariance(tensor, d.Impacts[tensor])
		}
	}
	d.Passed++
	return err
}
