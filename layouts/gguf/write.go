package gguf

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"blvq/internal/parallel"
)

// Header returns the file up to its first tensor. It reads no tensor data.
func (m *Model) Header() ([]byte, error) {
	le := binary.LittleEndian
	out := le.AppendUint32([]byte(magic), version)
	out = le.AppendUint64(le.AppendUint64(out, uint64(len(m.Tensors))), uint64(len(m.Metadata)))
	for _, kv := range m.Metadata {
		var err error
		if out, err = appendValue(appendString(out, kv.Key), kv.Value); err != nil {
			return nil, fmt.Errorf("metadata key %s: %w", kv.Key, err)
		}
	}
	var offset int64
	for _, t := range m.Tensors {
		if len(t.Name) > MaxNameBytes {
			return nil, fmt.Errorf("tensor name %s is longer than %d bytes", t.Name, MaxNameBytes)
		}
		if !t.Type.Fits(t.Columns()) {
			return nil, fmt.Errorf("tensor %s has rows of %d, which %s cannot store", t.Name, t.Columns(), t.Type)
		}
		out = le.AppendUint32(appendString(out, t.Name), uint32(len(t.Shape)))
		for _, n := range t.Shape {
			out = le.AppendUint64(out, uint64(n))
		}
		out = le.AppendUint64(le.AppendUint32(out, t.Type.ID), uint64(offset))
		offset += m.Aligned(t.Bytes())
	}
	return append(out, m.padding(int64(len(out)))...), nil
}

func (m *Model) padding(after int64) []byte { return make([]byte, m.Aligned(after)-after) }

func appendString(out []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint64(out, uint64(len(s))), s...)
}

func appendValue(out []byte, value any) ([]byte, error) {
	le, element := binary.LittleEndian, reflect.TypeOf(value)
	isArray := element != nil && element.Kind() == reflect.Slice
	if isArray {
		out, element = le.AppendUint32(out, arrayType), element.Elem()
	}
	id := slices.Index(valueTypes, element)
	if id < 0 || id == arrayType {
		return nil, fmt.Errorf("GGUF cannot store %T", value)
	}
	out = le.AppendUint32(out, uint32(id))
	if isArray {
		out = le.AppendUint64(out, uint64(reflect.ValueOf(value).Len()))
	}
	switch value := value.(type) {
	case string:
		return appendString(out, value), nil
	case []string:
		for _, s := range value {
			out = appendString(out, s)
		}
		return out, nil
	}
	return binary.Append(out, le, value)
}

// FileSize is the exact size that Write will produce.
func (m *Model) FileSize() (int64, error) {
	header, err := m.Header()
	size := int64(len(header))
	for _, t := range m.Tensors {
		size += m.Aligned(t.Bytes())
	}
	return size, err
}

// SpanRows is the number of rows that one goroutine should read at a time: about a megabyte as float32, and a
// multiple of the 16 rows that quantizers take together.
func (t *Tensor) SpanRows() int { return max(1, (1<<14)/t.Columns()) * 16 }

// Write streams the model to w. Tensors are computed on all threads, a few spans ahead of the writing, and each is
// released once it is written.
func (m *Model) Write(ctx context.Context, w io.Writer) error {
	header, err := m.Header()
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}

	type span struct {
		tensor *Tensor
		isLast bool
		data   chan []byte
	}
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan span, 2*parallel.Threads())
	group.Go(func() error {
		defer close(queue)
		for _, t := range m.Tensors {
			for from := 0; from < t.RowCount(); from += t.SpanRows() {
				to := min(t.RowCount(), from+t.SpanRows())
				s := span{t, to == t.RowCount(), make(chan []byte, 1)}
				select {
				case queue <- s:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				group.Go(func() error {
					data, err := t.Rows(from, to)
					if err == nil {
						s.data <- data
					}
					return err
				})
			}
		}
		return nil
	})
	group.Go(func() error {
		for s := range queue {
			var data []byte
			select {
			case data = <-s.data:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if _, err := w.Write(data); err != nil {
				return err
			}
			if s.isLast {
				s.tensor.Data.Release()
				if _, err := w.Write(m.padding(s.tensor.Bytes())); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}
