package kernels

import (
	"errors"
	"math"

	"blvq/internal/parallel"
)

// A Matrix is a View of known size. It serves as Weights.
type Matrix struct {
	View
	Rows, Columns int
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, columns int) Matrix { return MatrixOf(Floats(rows*columns), columns) }

// MatrixOf views packed rows as a matrix.
func MatrixOf(values []float32, columns int) Matrix {
	return Matrix{View{values, columns}, len(values) / columns, columns}
}

// Size implements Weights.
func (m Matrix) Size() (rows, columns int) { return m.Rows, m.Columns }

// Floats implements Weights.
func (m Matrix) Floats(row, from int, scratch []float32) []float32 {
	return m.From(row, from).Values[:len(scratch)]
}

// Row returns one row, in place.
func (m Matrix) Row(i int) []float32 { return m.From(i, 0).Values[:m.Columns] }

// Part returns a window on the matrix.
func (m Matrix) Part(row, column, rows, columns int) Matrix {
	return Matrix{m.From(row, column), rows, columns}
}

// PickRows returns a copy of some rows.
func (m Matrix) PickRows(rows []int) Matrix {
	picked := NewMatrix(len(rows), m.Columns)
	for i, row := range rows {
		copy(picked.Row(i), m.Row(row))
	}
	return picked
}

// PickColumns returns a copy of some columns.
func (m Matrix) PickColumns(columns []int) Matrix {
	picked := NewMatrix(m.Rows, len(columns))
	for row := range m.Rows {
		for i, column := range columns {
			picked.Row(row)[i] = m.Row(row)[column]
		}
	}
	return picked
}

// MirrorLower makes a square matrix symmetric, from its lower triangle.
func (m Matrix) MirrorLower() {
	for row := range m.Rows {
		for column, value := range m.Row(row)[:row] {
			m.Row(column)[row] = value
		}
	}
}

// Transposed returns wᵀ, with each of w's rows times its factor if factors is not nil. It is valid until the buffer's
// next use.
func Transposed(w Weights, factors []float32, buffer *Buffer) Matrix {
	rows, columns := w.Size()
	stride := roundUp(rows, 32) + 16 // padded, lest rows share cache sets
	t := Matrix{View{buffer.Take(columns * stride), stride}, columns, rows}
	parallel.Spans(rows, 32, func(from, to int) {
		scratch := matMulScratch.Get()
		defer matMulScratch.Put(scratch)
		strip := Matrix{View{scratch.decoded.Take((to - from) * (columns + 16)), columns + 16}, to - from, columns}
		for r := range strip.Rows {
			factor := float32(1)
			if factors != nil {
				factor = factors[from+r]
			}
			Affine(strip.Row(r), w.Floats(from+r, 0, strip.Row(r)), factor, 0)
		}
		// A few lines of the result at a time, so that each is fetched once.
		for column := 0; column < columns; column += 64 {
			Transpose(t.From(column, from), strip.From(0, column), strip.Rows, min(64, columns-column))
		}
	})
	return t
}

// AddTimes sets m += a·bᵀ, on all threads, and returns m.
func (m Matrix) AddTimes(a Matrix, b Weights) Matrix {
	matMul(a.View, a.Rows, Product{Weights: b, Out: m.Values, OutStride: m.Stride, Accumulate: true})
	return m
}

// Times returns m·bᵀ.
func (m Matrix) Times(b Weights) Matrix {
	rows, _ := b.Size()
	return NewMatrix(m.Rows, rows).AddTimes(m, b)
}

// AddProduct sets c += a·b on the calling goroutine. It rounds columns up, at most to a multiple of PanelWidth.
func AddProduct(c, a, b View, rows, columns, depth int) {
	for r := 0; r < rows && depth > 0; r += tileRows {
		for column := 0; column < columns; column += active.tileWidth {
			tile(min(tileRows, rows-r), depth, a.From(r, 0), b.From(0, column), c.From(r, column), c.From(r, column))
		}
	}
}

// PanelWidth is a multiple of every instruction set's tile width.
const PanelWidth = maxTileWidth

// AddGram adds x·xᵀ to m's lower triangle. narrowed is x. What it leaves above the diagonal is unspecified.
func (m Matrix) AddGram(x Matrix, narrowed *Narrow) {
	input := narrowScratch.Get()
	defer narrowScratch.Put(input)
	input.set(x.View, x.Rows, x.Columns)
	p := Product{Weights: narrowed, Out: m.Values, OutStride: m.Stride, Accumulate: true}
	parallel.Spans(x.Rows, blockWidth(), func(from, to int) { p.narrowBlock(input, from, x.Rows, from, to) })
}

// ErrNotPositiveDefinite means that a matrix has no Cholesky factor, as far as float32 can tell.
var ErrNotPositiveDefinite = errors.New("the matrix is not positive definite")

// InverseCholesky returns the lower triangular X for which X·A·Xᵀ is the identity. It reads the lower triangle of
// A, and overwrites it.
func InverseCholesky(a Matrix) (Matrix, error) {
	x := NewMatrix(a.Rows, a.Rows)
	return x, inverseCholesky(x, a)
}

// inverseCholesky halves the problem, which leaves nearly all the work in matrix products. With A = C·Cᵀ:
//
//	C21 = A21·X11ᵀ    X22 from A22 - C21·C21ᵀ    X21 = -X22·C21·X11
func inverseCholesky(x, a Matrix) error {
	if a.Rows <= 16 {
		return smallInverseCholesky(x, a)
	}
	first := roundUp(a.Rows/2, 8)
	second := a.Rows - first
	x11, x22 := x.Part(0, 0, first, first), x.Part(first, first, second, second)
	if err := inverseCholesky(x11, a.Part(0, 0, first, first)); err != nil {
		return err
	}
	// Every product has a triangular factor or result, so it is taken in strips that leave out the zeros.
	c21, negated, a22 := NewMatrix(second, first), NewMatrix(second, first), a.Part(first, first, second, second)
	inStrips(first, func(from, n int) {
		c21.Part(0, from, second, n).AddTimes(a.Part(first, 0, second, from+n), x11.Part(from, 0, n, from+n))
	})
	Affine(negated.Values, c21.Values, -1, 0)
	inStrips(second, func(from, n int) {
		a22.Part(from, from, second-from, n).AddTimes(negated.Part(from, 0, second-from, first), c21.Part(from, 0, n, first))
	})
	if err := inverseCholesky(x22, a22); err != nil {
		return err
	}
	turnedX11, turned := Transposed(x11, nil, &Buffer{}), MatrixOf(c21.Values, second) // -(C21·X11)ᵀ
	clear(turned.Values)
	inStrips(first, func(from, n int) {
		turned.Part(from, 0, n, second).AddTimes(turnedX11.Part(from, from, n, first-from), negated.Part(0, from, second, first-from))
	})
	inStrips(second, func(from, n int) {
		x.Part(first+from, 0, n, first).AddTimes(x22.Part(from, 0, n, from+n), turned.Part(0, 0, first, from+n))
	})
	return nil
}

func inStrips(total int, visit func(from, n int)) {
	strip := roundUp(total/6+1, PanelWidth)
	for from := 0; from < total; from += strip {
		visit(from, min(strip, total-from))
	}
}

// smallInverseCholesky takes one row at a time, by the same three steps.
func smallInverseCholesky(x, a Matrix) error {
	for i := range a.Rows {
		row, pivot := x.Row(i), a.Row(i)[i]
		for j := range i {
			c := dotPortable(x.Row(j)[:j+1], a.Row(i))
			pivot -= c * c
			for k, value := range x.Row(j)[:j+1] {
				row[k] -= c * value
			}
		}
		if !(pivot > 0) {
			return ErrNotPositiveDefinite
		}
		row[i] = 1
		Affine(row[:i+1], row, float32(1/math.Sqrt(float64(pivot))), 0)
	}
	return nil
}
