package layouts

import (
	"math"
	"math/rand/v2"

	"blvq/internal/kernels"
	"blvq/layouts/gguf"
)

// rotatedKey says, in both files of a widened pair, whether the source's dimensions are spread over all of the pair's.
const rotatedKey = "blvq.rotated"

// A Basis relates a pair's residual stream to that of the model it came from.
type Basis struct {
	SourceWidth, Width int
	// rotation has a row for each of the pair's dimensions, and orthonormal columns. It is empty if they are only padded.
	rotation kernels.Matrix
	// narrowed, if set, is the rotation in 16 bits.
	narrowed *kernels.Narrow
}

// BasisOf returns the basis of a text model of the given width, which was made from one of sourceWidth.
func BasisOf(text *gguf.Model, sourceWidth, width int) Basis {
	b := Basis{SourceWidth: sourceWidth, Width: width}
	if isRotated, _ := text.Metadata.Lookup(rotatedKey).(bool); isRotated && width > sourceWidth {
		b.rotation = hartley(width, sourceWidth)
	}
	return b
}

// hartley returns the first d columns of the Hartley transform of size n, with seeded signs. Stored pairs rely on it.
func hartley(n, d int) kernels.Matrix {
	wave, m, random := make([]float32, n), kernels.NewMatrix(n, d), rand.NewPCG(1, 1)
	for i := range wave {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(n))
		wave[i] = float32((sin + cos) / math.Sqrt(float64(n)))
	}
	for column := range d {
		sign := float32(1) - 2*float32(random.Uint64()&1)
		for row := range n {
			m.Row(row)[column] = sign * wave[row*column%n]
		}
	}
	return m
}

// Narrowed returns a basis whose FromSource is faster, and only as exact as the engine's 16-bit products.
func (b Basis) Narrowed() Basis {
	if b.IsRotated() {
		b.narrowed = new(kernels.Narrow).Set(b.rotation)
	}
	return b
}

// FromSource returns the pair's form of the source's hidden states, or of their gradients, as a copy.
func (b Basis) FromSource(rows []float32) []float32 {
	if !b.IsRotated() || len(rows) == 0 {
		return resized(rows, b.SourceWidth, b.Width)
	}
	if b.narrowed != nil {
		return kernels.MatrixOf(rows, b.SourceWidth).Times(b.narrowed).Values
	}
	return kernels.MatrixOf(rows, b.SourceWidth).Times(b.rotation).Values
}

// ToSource is the inverse of FromSource.
func (b Basis) ToSource(rows []float32) []float32 {
	if !b.IsRotated() || len(rows) == 0 {
		return resized(rows, b.Width, b.SourceWidth)
	}
	return kernels.MatrixOf(rows, b.Width).Times(kernels.Transposed(b.rotation, nil, &kernels.Buffer{})).Values
}

func resized(rows []float32, from, to int) []float32 {
	out := kernels.Floats(len(rows) / from * to)
	for row := range len(rows) / from {
		copy(out[row*to:][:to], rows[row*from:][:from])
	}
	return out
}

// IsRotated reports whether the basis is more than padding.
func (b Basis) IsRotated() bool { return b.rotation.Rows > 0 }
