package imatrix

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"blvq/internal/bounded"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

// In the GGUF form, each entry is two tensors, named after the one that it describes.
const (
	sumsSuffix  = ".in_sum2"
	countSuffix = ".counts"
)

// A model of 70 billion weights has 560 entries, in 25 MB.
const (
	maxFileBytes = 250_000_000
	maxEntries   = 1 << 13
	// maxNameBytes keeps an entry of the old format writable in the new.
	maxNameBytes = gguf.MaxNameBytes - len(sumsSuffix)
)

func (m *Matrix) fields() []gguf.Field {
	return []gguf.Field{
		{Key: "imatrix.datasets", Pointer: &m.Datasets, Optional: true},
		{Key: "imatrix.chunk_count", Pointer: &m.Chunks},
		{Key: "imatrix.chunk_size", Pointer: &m.ChunkSize},
		{Key: "blvq.imatrix.samples", Pointer: &m.Samples, Optional: true},
		{Key: "blvq.imatrix.hot", Pointer: &m.Hot, Optional: true},
		{Key: "blvq.imatrix.shard.index", Pointer: &m.Shard.Index, Optional: true},
		{Key: "blvq.imatrix.shard.count", Pointer: &m.Shard.Count, Optional: true},
		{Key: "blvq.imatrix.shard.run", Pointer: &m.Shard.Run, Optional: true},
	}
}

// Write writes the GGUF form, which llama-quantize reads.
func (m *Matrix) Write(ctx context.Context, w io.Writer) error {
	file := &gguf.Model{}
	file.Metadata.Set("general.type", "imatrix")
	file.Metadata.Store(slices.DeleteFunc(m.fields(), func(f gguf.Field) bool {
		return strings.HasPrefix(f.Key, "blvq.") && reflect.ValueOf(f.Pointer).Elem().IsZero()
	})...)
	for _, name := range slices.Sorted(maps.Keys(m.Entries)) {
		e := m.Entries[name]
		sums := make([]float32, len(e.SumOfSquares))
		for column, sum := range e.SumOfSquares {
			sums[column] = float32(sum)
		}
		file.Tensors = append(file.Tensors,
			gguf.NewF32(name+sumsSuffix, sums, len(sums), 1), gguf.NewF32(name+countSuffix, []float32{float32(e.Count)}, 1, 1))
	}
	return file.Write(ctx, w)
}

// Read reads either of llama-imatrix's formats.
func Read(path string) (*Matrix, error) {
	data, err := bounded.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	m, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Parse is Read for a file in memory.
func Parse(data []byte) (*Matrix, error) {
	m := &Matrix{}
	file, err := gguf.Parse(data)
	if errors.Is(err, gguf.ErrNotGGUF) {
		err = m.readLegacy(data)
	} else if err == nil {
		err = m.readGGUF(file)
	}
	if err == nil && len(m.Entries) == 0 {
		err = errors.New("the importance matrix has no entries")
	}
	return m, err
}

func (m *Matrix) set(tensor string, sums []float32, factor, count float64) error {
	switch {
	case len(tensor) > maxNameBytes:
		return fmt.Errorf("the name %.80q is longer than the limit of %d bytes", tensor, maxNameBytes)
	case m.Entries[tensor] != nil:
		return fmt.Errorf("%s has two entries", tensor)
	case len(sums) == 0:
		return fmt.Errorf("the entry for %s has no columns", tensor)
	case len(m.Entries) == maxEntries:
		return fmt.Errorf("it has more entries than the limit of %d", maxEntries)
	}
	e := m.entry(tensor, len(sums))
	e.Count = count
	for column, sum := range sums {
		if e.SumOfSquares[column] = float64(sum) * factor; !(sum >= 0 && e.SumOfSquares[column] <= math.MaxFloat32 && (count == 0 || count >= 1 && count <= math.MaxFloat32)) {
			return fmt.Errorf("the entry for %s holds %v in column %d, over %v tokens", tensor, sum, column, count)
		}
	}
	return nil
}

func (m *Matrix) readGGUF(file *gguf.Model) error {
	if file.Metadata.String("general.type") != "imatrix" {
		return errors.New("this GGUF is not an importance matrix")
	}
	if err := file.Metadata.Load(m.fields()...); err != nil {
		return err
	}
	for _, t := range file.Tensors {
		name, ok := strings.CutSuffix(t.Name, sumsSuffix)
		if !ok {
			continue
		}
		counts := file.Tensor(name + countSuffix)
		if counts == nil || counts.RowCount()*counts.Columns() != 1 {
			return fmt.Errorf("the entry for %s does not have exactly one count", name)
		}
		if t.Type != blocks.F32 || counts.Type != blocks.F32 {
			return fmt.Errorf("the entry for %s is not stored as F32", name)
		}
		sums, errSums := t.Floats()
		count, errCount := counts.Floats()
		if err := errors.Join(errSums, errCount, m.set(name, sums, 1, float64(count[0]))); err != nil {
			return err
		}
	}
	return nil
}

// legacyChunkSize, llama-imatrix's default, stands in for what the old format does not record. It cancels in the mean.
const legacyChunkSize = 512

// readLegacy reads the format that has no magic number. Counts are i32:
//
//	entries | each: name length, name, calls, columns, f32 mean squares times calls | optional: chunks, length, dataset
func (m *Matrix) readLegacy(data []byte) error {
	r, malformed := bytes.NewReader(data), false
	number := func() int {
		var n int32
		malformed = binary.Read(r, binary.LittleEndian, &n) != nil || n < 0 || malformed
		return int(n)
	}
	array := func(size int) []byte {
		n := number() * size
		if malformed = malformed || n > r.Len(); malformed {
			return nil
		}
		start := len(data) - r.Len()
		r.Reset(data[start+n:])
		return data[start : start+n]
	}
	for n := number(); n > 0 && !malformed; n-- {
		name, calls, raw := string(array(1)), number(), array(4)
		sums := make([]float32, len(raw)/4)
		if _, err := binary.Decode(raw, binary.LittleEndian, sums); err != nil || malformed {
			break
		}
		if err := m.set(name, sums, legacyChunkSize, float64(calls)*legacyChunkSize); err != nil {
			return err
		}
	}
	if m.ChunkSize = legacyChunkSize; r.Len() > 0 {
		m.Chunks, m.Datasets = number(), []string{string(array(1))}
	}
	if malformed {
		return errors.New("this is not an importance matrix in either of llama-imatrix's formats, or it is cut short")
	}
	return nil
}
