package gguf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"blvq/internal/mapped"
	"blvq/quantizers/blocks"
)

// A file is little-endian:
//
//	"GGUF" | version u32 | tensor count u64 | key count u64 | keys | tensor records | padding | padded tensors
const (
	magic            = "GGUF"
	version          = 3
	defaultAlignment = 32
	alignmentKey     = "general.alignment"
)

// Limits, far above any real model. Every other count is bounded by the size of the header.
const (
	maxHeaderBytes = 100_000_000
	maxAlignment   = 1 << 16
	maxTensors     = 1 << 16
	maxKeys        = 1 << 12
	maxArrayLen    = 1 << 24
	maxDimensions  = 4
	maxElements    = 1 << 40
)

// MaxNameBytes is the longest name of a tensor that llama.cpp reads.
const MaxNameBytes = 63

// ErrDamaged is wrapped by every error about the content of a file that starts as a GGUF.
var ErrDamaged = errors.New("damaged GGUF")

// ErrNotGGUF is wrapped by the error about a file that does not.
var ErrNotGGUF = errors.New("not a GGUF file")

// A File is a model backed by a mapped file.
type File struct {
	*Model
	mapping *mapped.File
}

// Open reads a file's header. Tensors are read on demand, until Close.
func Open(path string) (*File, error) {
	mapping, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	model, err := parse(mapping.Bytes, mapping.Evict)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), mapping.Close())
	}
	return &File{model, mapping}, nil
}

// Close unmaps the file.
func (f *File) Close() error { return f.mapping.Close() }

// OpenPair opens a text model and, unless its path is empty, an mmproj.
func OpenPair(textPath, visionPath string) (*Pair, error) {
	pair := &Pair{}
	for _, part := range []struct {
		path  string
		model **Model
	}{{textPath, &pair.Text}, {visionPath, &pair.Vision}} {
		if part.path == "" {
			continue
		}
		file, err := Open(part.path)
		if err != nil {
			return nil, errors.Join(err, pair.Close())
		}
		*part.model, pair.Resources = file.Model, append(pair.Resources, file)
	}
	return pair, nil
}

// Parse reads a whole file from memory.
func Parse(data []byte) (*Model, error) { return parse(data, nil) }

func parse(data []byte, evict func([]byte)) (*Model, error) {
	model, start, err := ParseHeader(data)
	if err != nil {
		return nil, err
	}
	at := int64(start)
	for _, t := range model.Tensors {
		if at+t.Bytes() > int64(len(data)) {
			return nil, fmt.Errorf("%w: it ends after %d bytes, inside tensor %s; copy or download it again", ErrDamaged, len(data), t.Name)
		}
		t.Data = Stored{Bytes: data[at : at+t.Bytes()], RowBytes: t.RowBytes(), Evict: evict}
		at += model.Aligned(t.Bytes())
	}
	return model, nil
}

// ParseHeader reads what Header writes. The tensors have no Data; start is where the first would begin.
func ParseHeader(data []byte) (model *Model, start int, err error) {
	if len(data) < len(magic) || string(data[:len(magic)]) != magic {
		return nil, 0, ErrNotGGUF
	}
	header := data[:min(len(data), maxHeaderBytes)]
	r := &reader{data: header[len(magic):], isClipped: len(header) < len(data)}
	if v := r.u32(); r.err == nil && v != 2 && v != version {
		return nil, 0, fmt.Errorf("GGUF version %d is not supported", v)
	}
	tensors, keys := r.count("tensors", maxTensors), r.count("keys", maxKeys)

	model = &Model{}
	seen := map[string]bool{}
	for i := 0; i < keys && r.err == nil; i++ {
		key := r.name("key", seen)
		model.Metadata = append(model.Metadata, KeyValue{key, r.value()})
	}
	if a := model.alignment(); a == 0 || a&(a-1) != 0 || a > maxAlignment {
		r.fail("%s is %d, not a power of two within the limit of %d", alignmentKey, a, maxAlignment)
	}
	clear(seen)
	var offset int64
	for i := 0; i < tensors && r.err == nil; i++ {
		t := r.tensor(r.name("tensor", seen))
		if found := r.u64(); r.err == nil && found != uint64(offset) {
			r.fail("tensor %s is at offset %d, not %d", t.Name, found, offset)
		}
		if r.err == nil {
			model.Tensors, offset = append(model.Tensors, t), offset+model.Aligned(t.Bytes())
		}
	}
	if r.err != nil {
		return nil, 0, r.err
	}
	return model, int(model.Aligned(int64(len(header) - len(r.data)))), nil
}

func (m *Model) alignment() int64 {
	if a, ok := m.Metadata.Lookup(alignmentKey).(uint32); ok {
		return int64(a)
	}
	return defaultAlignment
}

// Aligned rounds a size up to where the next tensor can start.
func (m *Model) Aligned(n int64) int64 {
	a := m.alignment()
	return (n + a - 1) / a * a
}

// A reader keeps its first error, and returns zeros from then on.
type reader struct {
	data []byte
	// isClipped is set if data ends at the limit of a header, and the file goes on.
	isClipped bool
	err       error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err, r.data = fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...)), nil
	}
}

func (r *reader) has(n uint64) bool {
	if n > uint64(len(r.data)) && r.isClipped {
		r.fail("its header is longer than the limit of %d bytes", maxHeaderBytes)
	} else if n > uint64(len(r.data)) {
		r.fail("it ends inside its header; copy or download it again")
	}
	return r.err == nil
}

func (r *reader) take(n uint64) (taken []byte) {
	if r.has(n) {
		taken, r.data = r.data[:n], r.data[n:]
	}
	return taken
}

func (r *reader) u32() uint32 {
	if !r.has(4) {
		return 0
	}
	return binary.LittleEndian.Uint32(r.take(4))
}

func (r *reader) u64() uint64 { return uint64(r.u32()) | uint64(r.u32())<<32 }

func (r *reader) string() string { return string(r.take(r.u64())) }

func (r *reader) count(what string, limit uint64) int {
	n := r.u64()
	if n > limit {
		r.fail("it declares %d %s, and the limit is %d", n, what, limit)
		return 0
	}
	return int(n)
}

func (r *reader) name(what string, seen map[string]bool) string {
	name := r.string()
	if seen[name] {
		r.fail("%s %.80q appears twice", what, name)
	}
	seen[name] = true
	return name
}

func (r *reader) value() any {
	id, n := r.u32(), 1
	isArray := id == arrayType
	if isArray {
		id, n = r.u32(), r.count("array elements", maxArrayLen)
	}
	if id >= uint32(len(valueTypes)) || id == arrayType {
		r.fail("unknown value type %d", id)
		return nil
	}
	smallest := uint64(min(valueTypes[id].Size(), 8)) // a string takes at least its length field
	if !r.has(uint64(n) * smallest) {
		return nil
	}
	values := reflect.MakeSlice(reflect.SliceOf(valueTypes[id]), n, n)
	if strings, ok := values.Interface().([]string); ok {
		for i := 0; i < n && r.err == nil; i++ {
			strings[i] = r.string()
		}
	} else if _, err := binary.Decode(r.take(uint64(n)*smallest), binary.LittleEndian, values.Interface()); err != nil {
		r.fail("%v", err)
	}
	if isArray {
		return values.Interface()
	}
	return values.Index(0).Interface()
}

func (r *reader) tensor(name string) *Tensor {
	t := &Tensor{Name: name}
	if len(name) > MaxNameBytes {
		r.fail("tensor %.80q has a name of %d bytes, and the limit is %d", name, len(name), MaxNameBytes)
	}
	dimensions := r.u32()
	if dimensions < 1 || dimensions > maxDimensions {
		r.fail("tensor %q has %d dimensions, and the limit is %d", name, dimensions, maxDimensions)
		return t
	}
	elements := uint64(1)
	for range dimensions {
		n := r.u64()
		if n == 0 || n > maxElements/elements {
			r.fail("tensor %q has a dimension of %d, so no values or more than the limit of %d", name, n, uint64(maxElements))
			return t
		}
		t.Shape, elements = append(t.Shape, int(n)), elements*n
	}
	var err error
	if t.Type, err = blocks.ByID(r.u32()); err != nil {
		r.fail("tensor %q: %v", name, err)
	} else if !t.Type.Fits(t.Columns()) {
		r.fail("tensor %q has rows of %d, which %s cannot store", name, t.Columns(), t.Type)
	}
	return t
}
