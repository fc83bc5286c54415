package engine

import (
	"blvq/internal/kernels"
	"blvq/quantizers/blocks"
)

// A rounding is what llama.cpp does to a matrix's input, which depends on the matrix's type.
type rounding int

const (
	exact rounding = iota
	toF16
	toBF16
	toQ8_0 // bytes, with a half-float scale for every 32
	toQ8_K // bytes, with a float32 scale for every 256
	roundings
)

// A precision says how a stack multiplies.
type precision int

const (
	inFloat32 precision = iota
	likeLlamaCPP
	inInt16
)

// RoundLikeLlamaCPP makes the model round its activations as llama.cpp does on a CPU. Without that, a quantized
// model measures better than it runs. It multiplies as with UseInt16.
func (m *Model) RoundLikeLlamaCPP() { m.setPrecision(likeLlamaCPP) }

// UseInt16 makes the model multiply in 16-bit integers, which is faster, and about as exact as half floats.
func (m *Model) UseInt16() { m.setPrecision(inInt16) }

func (m *Model) setPrecision(p precision) {
	m.Text.precision = p
	if m.Vision != nil {
		m.Vision.precision = p
	}
}

// minNarrowRows is the fewest rows of input for which narrowing pays in a single product.
const minNarrowRows = 16

// operand returns a matrix in the form in which it is multiplied. The matrices that share an input all get the same form.
func (s *Stack) operand(m *matrix, rows int) kernels.Weights {
	if m.narrow == nil && s.precision != inFloat32 && (rows >= minNarrowRows || s.keepsNext()) {
		m.narrow = new(kernels.Narrow).Set(m)
		if m.source.Release(); s.pins > 0 { // then no gradient goes back, which alone needs the stored form
			m.data = nil
		}
	}
	if m.narrow == nil {
		return m
	}
	return m.narrow
}

func (s *Stack) roundingFor(t *blocks.Type) rounding {
	switch {
	case s.precision != likeLlamaCPP || t == blocks.F32:
		return exact
	case t == blocks.F16:
		return toF16
	case t == blocks.BF16:
		return toBF16
	case t.BlockLen == blocks.MaxBlockLen:
		return toQ8_K
	}
	return toQ8_0
}

// round returns the rounded input, valid until the next call.
func (s *Stack) round(r rounding, input []float32, columns int) []float32 {
	if r == exact {
		return input
	}
	rounded := s.rounded.Take(len(input))
	eachRow(len(input)/columns, func(i int) {
		row := rounded[i*columns:][:columns]
		copy(row, input[i*columns:])
		switch r {
		case toF16:
			kernels.RoundToF16(row)
		case toBF16:
			kernels.RoundToBF16(row)
		case toQ8_0:
			kernels.RoundToInt8(row, 32, true)
		default:
			kernels.RoundToInt8(row, 256, false)
		}
	})
	return rounded
}
