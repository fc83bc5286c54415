package calibrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/engine"
	"blvq/internal/kernels"
	"blvq/layouts/gguf"
	"blvq/quantizers"
)

// A pruning is the FFN units that a block keeps.
type pruning struct {
	Units []int
	// Writer has a column for each unit, and then the bias.
	Writer floats
}

// prune fills a block that is narrower in the draft than in the source with the units that serve best. It returns
// them, or nil if the block is whole.
func (r *rounder) prune(ctx context.Context, i int) ([]int, error) {
	block, source := r.to.Blocks[i], r.exact.stack
	count := r.draft.Tensor(block.Writer).Columns()
	if block.Mixer != arch.GELU || count >= source.Tensor(block.Writer).Columns() {
		return nil, nil
	}
	var p pruning
	if key := []any{"pruned", r.digest, block.Writer, count}; !r.shelf.Get(&p, key...) {
		var err error
		if p, err = r.chooseUnits(ctx, i, count); err != nil {
			return nil, fmt.Errorf("pruning %s: %w", block.Writer, err)
		}
		r.shelf.Put(p, key...)
	}

	reader, errReader := withBias(source, block.Readers[0])
	if errReader != nil {
		return nil, errReader
	}
	r.replaceWithBias(block.Readers[0], reader.PickRows(p.Units))
	r.replaceWithBias(block.Writer, kernels.MatrixOf(p.Writer, count+1))
	return p.Units, nil
}

func (r *rounder) chooseUnits(ctx context.Context, i, count int) (pruning, error) {
	name, source := r.to.Blocks[i].Writer, r.exact.stack
	writer, err := withBias(source, name)
	if err := errors.Join(err, r.exact.reach(ctx, i, nil)); err != nil {
		return pruning{}, err
	}
	inputs := &quantizers.Covariance{Sums: kernels.NewMatrix(writer.Columns, writer.Columns)}
	m := &moments{columns: writer.Columns, runs: []*quantizers.Covariance{inputs}}
	err = source.With(ctx, i, len(r.exact.batches), func(k *engine.Block, j int) {
		b := r.exact.batches[j]
		rows := withColumn(k.Mix(r.exact.before(i, j, &r.hidden)), slices.Repeat([]float32{1}, b.rows))
		// Rows count alike, which gave a lower held-out KL than weighting them by their gradients.
		m.add(rows.Values, nil, nil, b.isHeldOut)
	})
	if err := errors.Join(err, r.exact.file.err); err != nil {
		return pruning{}, err
	}
	m.finish(&dampings{}, nil)
	outputs := r.covariance(name, slices.Clone[[]float32])
	if outputs == nil {
		outputs = &quantizers.Covariance{Sums: kernels.NewMatrix(writer.Rows, writer.Rows)}
		for row, variance := range r.Impacts[name].Outputs {
			outputs.Sums.Row(row)[row] = variance
		}
	}
	kept, repaired, err := quantizers.Prune(writer, inputs, outputs, count+1)
	if err := errors.Join(err, r.file.err); err != nil {
		return pruning{}, err
	}
	return pruning{kept[:count], repaired.Values}, nil
}

// withBias returns a matrix with its bias as a last column.
func withBias(stack *engine.Stack, name string) (kernels.Matrix, error) {
	weights, errWeights := stack.Tensor(name).Floats()
	bias, errBias := stack.Tensor(arch.BiasOf(name)).Floats()
	return withColumn(weights, bias), errors.Join(errWeights, errBias)
}

func withColumn(rows, column []float32) kernels.Matrix {
	width := len(rows) / len(column)
	m := kernels.NewMatrix(len(column), width+1)
	for i, value := range column {
		copy(m.Row(i), rows[i*width:][:width])
		m.Row(i)[width] = value
	}
	return m
}

// replaceWithBias is the inverse of withBias, for the draft.
func (r *rounder) replaceWithBias(name string, m kernels.Matrix) {
	var weights, bias []float32
	for i := range m.Rows {
		weights, bias = append(weights, m.Row(i)[:m.Columns-1]...), append(bias, m.Row(i)[m.Columns-1])
	}
	r.draft.Replace(gguf.NewF32(name, weights, m.Columns-1, m.Rows))
	r.draft.Replace(gguf.NewF32(arch.BiasOf(name), bias, m.Rows))
}
