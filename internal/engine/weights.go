package engine

import (
	"errors"
	"fmt"

	"blvq/internal/arch"
	"blvq/internal/kernels"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

// A matrix is a tensor in its stored type, which kernels decode as they multiply.
type matrix struct {
	name          string
	typ           *blocks.Type
	data          []byte
	rows, columns int
	rowBytes      int
	bias          []float32
	source        gguf.Data
	// narrow and turned are made on first use.
	narrow, turned *kernels.Narrow
}

func (m *matrix) Size() (rows, columns int) { return m.rows, m.columns }

func (m *matrix) Floats(row, from int, scratch []float32) []float32 {
	data := m.data[row*m.rowBytes:]
	if from > 0 {
		data = data[m.typ.Bytes(from):]
	}
	return m.typ.Floats(scratch, data)
}

func (m *matrix) transposed() *kernels.Narrow {
	if m.turned == nil {
		m.turned = new(kernels.Narrow).Set(kernels.Transposed(m, nil, &kernels.Buffer{}))
	}
	return m.turned
}

// A loader reads the tensors of one stage. It collects errors, so that a stage is loaded in one expression.
type loader struct {
	model   *gguf.Model
	epsilon float32
	read    []*gguf.Tensor
	// narrowBytes is the size of the matrices among them, once narrowed.
	narrowBytes int
	err         error
}

// vector returns nil for a tensor that the model lacks.
func (l *loader) vector(name string) []float32 {
	t := l.model.Tensor(name)
	if t == nil {
		return nil
	}
	values, err := t.Floats()
	l.read, l.err = append(l.read, t), errors.Join(l.err, err)
	return values
}

func (l *loader) norm(name string) norm {
	return norm{l.vector(name), l.vector(arch.BiasOf(name)), l.epsilon}
}

// matrix takes a tensor's last dimension as outputs and all others as inputs.
func (l *loader) matrix(name string) *matrix {
	t := l.model.Tensor(name)
	data, err := t.Rows(0, t.RowCount())
	if !t.Type.CanDecode() {
		err = fmt.Errorf("tensor %s: running type %s is %w", name, t.Type, arch.ErrUnsupported)
	}
	l.read, l.err = append(l.read, t), errors.Join(l.err, err)
	rows := t.Shape[len(t.Shape)-1]
	columns := t.RowCount() / rows * t.Columns()
	l.narrowBytes += kernels.NarrowBytes(rows, columns)
	return &matrix{name: name, typ: t.Type, data: data, rows: rows, columns: columns, rowBytes: t.Type.Bytes(columns), bias: l.vector(arch.BiasOf(name)), source: t.Data}
}

func (l *loader) release() {
	for _, t := range l.read {
		t.Data.Release()
	}
}

// A stage is weights that are used together. They are in memory only while in use, unless the model is pinned.
type stage[T any] struct {
	load    func(*loader) T
	loader  *loader
	weights T
}

func (s *stage[T]) use(stack *Stack, work func(weights T) error) error {
	if s.loader == nil {
		s.loader = &loader{model: stack.model, epsilon: stack.epsilon}
		s.weights = s.load(s.loader)
		defer s.keepOrUnload(stack)
	}
	if s.loader.err != nil {
		return s.loader.err
	}
	return work(s.weights)
}

func (s *stage[T]) keepOrUnload(stack *Stack) {
	if stack.keepsNext() {
		stack.kept, stack.keptBytes = append(stack.kept, s.unload), stack.keptBytes+s.loader.narrowBytes
	} else {
		s.unload()
	}
}

func (s *stage[T]) unload() {
	s.loader.release()
	*s = stage[T]{load: s.load}
}
