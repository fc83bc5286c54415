package calibrate

import (
	"errors"
	"fmt"
	"os"

	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/internal/temporary"
	"blvq/quantizers/blocks"
)

// A scratch is a temporary file for what would otherwise make memory grow with the model's depth. It collects errors.
type scratch struct {
	file   *os.File
	remove func() error
	typ    *blocks.Type
	size   int64
	err    error
}

// A spilled is values in a scratch file.
type spilled struct {
	Offset int64
	Count  int
}

func newScratch(typ *blocks.Type) (*scratch, error) {
	file, remove, err := temporary.File(os.TempDir(), 0o600)
	if err != nil {
		return nil, scratchError(err)
	}
	// Without a name, its space comes back the moment that the process dies. Windows refuses, and waits for Close.
	_ = os.Remove(file.Name())
	return &scratch{file: file, remove: remove, typ: typ}, nil
}

func scratchError(err error) error {
	return fmt.Errorf("calibration's scratch file, which TMPDIR can move: %w", err)
}

// spanValues is a thread's share of a long slice: small enough to stay in its cache.
const spanValues = 1 << 16

var spanBytes kernels.Pool[[4 * spanValues]byte]

// eachSpan visits spilled values on all threads, with room for each span's bytes and their place in the file.
func (s *scratch) eachSpan(values []float32, start int64, visit func(values []float32, data []byte, at int64) error) {
	s.note(parallel.TrySpans(len(values), spanValues, func(from, to int) error {
		data := spanBytes.Get()
		defer spanBytes.Put(data)
		return visit(values[from:to], data[:s.typ.Bytes(to-from)], start+int64(s.typ.Bytes(from)))
	}))
}

func (s *scratch) note(err error) {
	if err != nil && s.err == nil {
		s.err = scratchError(err)
	}
}

func (s *scratch) reserve(bytes int) spilled {
	s.size += int64(bytes)
	return spilled{s.size - int64(bytes), bytes / s.typ.BlockBytes}
}

func (s *scratch) put(values []float32) spilled {
	place := s.reserve(s.typ.Bytes(len(values)))
	s.eachSpan(values, place.Offset, func(values []float32, data []byte, at int64) error {
		s.typ.EncodeFloats(data, values)
		_, err := s.file.WriteAt(data, at)
		return err
	})
	return place
}

func (s *scratch) get(dst []float32, from spilled) []float32 {
	s.eachSpan(dst[:from.Count], from.Offset, func(values []float32, data []byte, at int64) error {
		_, err := s.file.ReadAt(data, at)
		s.typ.Decode(values, data)
		return err
	})
	return dst[:from.Count]
}

func (s *scratch) write(data []byte) spilled {
	place := s.reserve(len(data))
	_, err := s.file.WriteAt(data, place.Offset)
	s.note(err)
	return place
}

func (s *scratch) read(from spilled) []byte {
	data := make([]byte, s.typ.Bytes(from.Count))
	_, err := s.file.ReadAt(data, from.Offset)
	s.note(err)
	return data
}

func (s *scratch) Close() error { return errors.Join(s.file.Close(), s.remove()) }

// spilledRows is a tensor's data in a scratch file.
type spilledRows struct {
	scratch  *scratch
	start    spilled
	rowBytes int
}

func (s spilledRows) Rows(from, to int) ([]byte, error) {
	data := make([]byte, (to-from)*s.rowBytes)
	_, err := s.scratch.file.ReadAt(data, s.start.Offset+int64(from*s.rowBytes))
	return data, err
}

func (spilledRows) Release() {}
