package gguf

import (
	"fmt"
	"math"

	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/quantizers/blocks"
)

var spanScratch kernels.Pool[kernels.Buffer]

// WithValues calls use with the values of rows from..to-1, which are valid until it returns.
func (t *Tensor) WithValues(from, to int, use func(values []float32) error) error {
	scratch := spanScratch.Get()
	defer spanScratch.Put(scratch)
	values, err := t.Decode(from, to, scratch.Take((to-from)*t.Columns()))
	if err != nil {
		return err
	}
	return use(values)
}

// A RangeError is a weight that is NaN, infinite or too large.
type RangeError struct {
	Tensor      string
	Row, Column int
	Value       float32
}

func (e *RangeError) Error() string {
	return fmt.Sprintf("tensor %s holds %v at row %d, column %d", e.Tensor, e.Value, e.Row, e.Column)
}

// CheckRange reads the whole tensor, and returns a *RangeError for the first value whose magnitude is not within limit.
func (t *Tensor) CheckRange(limit float32) error {
	defer t.Data.Release()
	return parallel.TrySpans(t.RowCount(), t.SpanRows(), func(from, to int) error {
		return t.WithValues(from, to, func(values []float32) error { return t.CheckValues(from, values, limit) })
	})
}

// CheckValues is CheckRange for values that have been read, from the given row on.
func (t *Tensor) CheckValues(firstRow int, values []float32, limit float32) error {
	// No value exceeds the norm, and a NaN spreads to it.
	if math.Sqrt(float64(kernels.Dot(values, values))) <= float64(limit) {
		return nil
	}
	for i, value := range values {
		if !(value >= -limit && value <= limit) {
			return &RangeError{t.Name, firstRow + i/t.Columns(), i % t.Columns(), value}
		}
	}
	return nil
}

// As returns the tensor in a float type, converted when read.
func (t *Tensor) As(float *blocks.Type) *Tensor {
	if t.Type == float {
		return t
	}
	return t.Derive(float, t.Shape, func(dst []byte, from, to int) error {
		return t.WithValues(from, to, func(values []float32) error {
			float.EncodeFloats(dst, values)
			return nil
		})
	})
}
