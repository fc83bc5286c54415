package calibrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"blvq/internal/engine"
	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/quantizers"
)

// factors returns the square roots of the weights with which a batch's rows count for some matrices.
func (r *rounder) factors(batch int, tensors ...string) []float32 {
	weights := make([]float32, len(r.Impacts[tensors[0]].Weights[batch]))
	var mean float32
	for _, tensor := range tensors {
		kernels.Add(weights, r.Impacts[tensor].Weights[batch])
		mean += kernels.Sum(r.Impacts[tensor].Outputs)
	}
	rows := 0
	for _, w := range r.Impacts[tensors[0]].Weights {
		rows += len(w)
	}
	mean /= float32(rows)
	// The floor keeps rows that one random gradient happened to miss.
	const floor = 0.1
	for i, weight := range weights {
		weights[i] = sqrt(weight/(mean+1e-30) + floor)
	}
	return weights
}

// roundReaders rounds the matrices that read a block's input. units is those that a pruned block has kept.
func (r *rounder) roundReaders(ctx context.Context, i int, rowFactors map[string][]float32, units []int) error {
	block := r.to.Blocks[i]
	m := newMoments(r.draft.Tensor(block.Readers[0]).Columns())
	err := r.to.With(ctx, i, len(r.rounded), func(k *engine.Block, j int) {
		m.add(k.Normed(r.rounded[j].Batch).Values, nil, r.factors(j, block.Readers...), r.rounded[j].isHeldOut)
	})
	if err != nil {
		return err
	}
	m.finish(r.guesses.of(block, 0), nil)
	outputs := make([]*quantizers.Covariance, len(block.Readers))
	for j, name := range block.Readers {
		outputs[j] = r.covariance(name, func(rows []float32) []float32 {
			if factors := rowFactors[name]; factors != nil {
				for row := range slices.Chunk(rows, len(factors)) {
					kernels.Multiply(row, factors)
				}
			}
			if units != nil {
				return kernels.MatrixOf(rows, len(r.Impacts[name].Outputs)).PickColumns(units).Values
			}
			// A tower's FFN may have been padded.
			return layouts.Basis{SourceWidth: len(r.Impacts[name].Outputs), Width: r.draft.Tensor(name).RowCount()}.FromSource(rows)
		})
	}
	settled := make([]*gguf.Tensor, len(block.Readers))
	err = parallel.TrySpans(len(settled), 1, func(j, _ int) (err error) {
		settled[j], err = r.quantize(block.Readers[j], m.runs, outputs[j], kernels.Matrix{})
		return err
	})
	for j := 0; err == nil && j < len(settled); j++ {
		r.draft.Replace(settled[j])
	}
	return err
}

// wanted returns what the source's block gives for a batch, valid until the next call.
func (r *rounder) wanted(ctx context.Context, i, batch int) (values []float32, err error) {
	if !r.to.Blocks[i].IsExit() {
		if err := r.exact.reach(ctx, i+1, nil); err != nil {
			return nil, err
		}
		return r.exact.before(i+1, batch, &r.hidden).Hidden, nil
	}
	if err := r.exact.reach(ctx, i, nil); err != nil {
		return nil, err
	}
	writer := r.exact.stack.Tensor(r.to.Blocks[i].Writer)
	err = r.exact.stack.With(ctx, i, 1, func(k *engine.Block, _ int) {
		mixed := k.Mix(r.exact.before(i, batch, &r.hidden))
		values = make([]float32, len(mixed)/writer.Columns()*writer.RowCount())
		k.Write(values, mixed)
	})
	return values, err
}

// roundWriter takes the samples through a block. The writer first learns to undo what it can of their distance from the source.
func (r *rounder) roundWriter(ctx context.Context, i int) error {
	block, change := r.to.Blocks[i], r.toStream
	if block.IsExit() {
		change = r.toOutput
	}
	writer := r.draft.Tensor(block.Writer)
	m, mixed := newMoments(writer.Columns()), make([][]float32, len(r.rounded))
	var errWanted error
	err := r.to.With(ctx, i, len(r.rounded), func(k *engine.Block, j int) {
		b := r.rounded[j]
		input := k.Mix(b.Batch)
		if !block.IsExit() {
			mixed[j] = r.mixed[j].Take(len(input))
			inSpans(mixed[j], input, func(dst, x []float32) { copy(dst, x) })
		}
		var misses []float32
		if change != nil && errWanted == nil {
			if misses, errWanted = r.wanted(ctx, i, j); errWanted != nil {
				return
			}
			// The miss is negated, so that the writer's output can be added to it.
			misses = change(misses)
			inSpans(misses, misses, negate)
			if !block.IsExit() {
				inSpans(misses, b.Hidden, kernels.Add)
			}
			k.Write(misses, input)
			inSpans(misses, misses, negate)
		}
		m.add(input, misses, r.factors(j, block.Writer), b.isHeldOut)
	})
	if err := errors.Join(err, errWanted); err != nil {
		return err
	}
	var outputs *quantizers.Covariance
	importance := slices.Repeat([]float32{1}, writer.RowCount())
	if change != nil {
		if outputs = r.covariance(block.Writer, change); outputs != nil {
			importance = outputs.Variances()
		}
	}
	_, correction := m.finish(r.guesses.of(block, 1), importance)
	if err := r.settle(block.Writer, m.runs, outputs, correction); err != nil || block.IsExit() {
		return err
	}
	return r.to.With(ctx, i, len(r.rounded), func(k *engine.Block, j int) { k.Write(r.rounded[j].Hidden, mixed[j]) })
}

// inSpans applies an elementwise step on all threads.
func inSpans(dst, x []float32, step func(dst, x []float32)) {
	parallel.Spans(len(dst), spanValues, func(from, to int) { step(dst[from:to], x[from:to]) })
}

func negate(dst, x []float32) { kernels.Affine(dst, x, -1, 0) }

func (r *rounder) settle(name string, inputs []*quantizers.Covariance, outputs *quantizers.Covariance, correction kernels.Matrix) error {
	t, err := r.quantize(name, inputs, outputs, correction)
	if err == nil {
		r.draft.Replace(t)
	}
	return err
}

// quantize returns a tensor of the draft in its planned type, having added the correction, which may be empty.
func (r *rounder) quantize(name string, inputs []*quantizers.Covariance, outputs *quantizers.Covariance, correction kernels.Matrix) (*gguf.Tensor, error) {
	t := r.draft.Tensor(name)
	defer t.Data.Release()
	typ := r.plan.TypeOf(name)
	data := make([]byte, t.RowCount()*typ.Bytes(t.Columns()))
	step := t.RowCount()
	if outputs == nil {
		step = maxRun // so that a vocabulary is never whole in floats
	}
	for first := 0; first < t.RowCount(); first += step {
		err := t.WithValues(first, min(first+step, t.RowCount()), func(values []float32) error {
			if correction.Rows > 0 {
				values = slices.Clone(values)
				kernels.Add(values, correction.From(first, 0).Values)
			}
			dst := data[first*typ.Bytes(t.Columns()):]
			if typ.IsFloat() {
				typ.EncodeFloats(dst, values)
				return nil
			}
			return quantizers.Feedback(dst, typ, kernels.MatrixOf(values, t.Columns()), inputs, outputs)
		})
		if err != nil {
			return nil, fmt.Errorf("tensor %s: %w", name, err)
		}
	}
	return r.asPlanned(name, data), nil
}
