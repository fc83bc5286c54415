package calibrate

import (
	"errors"
	"fmt"
	"os"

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

func (s *scratch) put(values []float32) spilled {
	data := make([]byte, s.typ.Bytes(len(values)))
	s.typ.EncodeFloats(data, values)
	return s.write(data)
}

func (s *scratch) write(data []byte) spilled {
	at := s.size
	if _, err := s.file.WriteAt(data, at); err != nil && s.err == nil {
		s.err = scratchError(err)
	}
	s.size += int64(len(data))
	return spilled{at, len(data) / s.typ.BlockBytes}
}

func (s *scratch) get(dst []float32, from spilled) []float32 {
	s.typ.Decode(dst[:from.Count], s.read(from))
	return dst[:from.Count]
}

func (s *scratch) read(from spilled) []byte {
	data := make([]byte, s.typ.Bytes(from.Count))
	if _, err := s.file.ReadAt(data, from.Offset); s.err == nil {
		s.err = err
	}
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
