package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"blvq/layouts/manifest"
	"blvq/progress"
)

// A Reader is a bundle whose index and manifest have been read and checked against the limits.
type Reader struct {
	Manifest *manifest.Manifest

	index   index
	archive archive
	close   func() error
}

// Open reads a bundle up to its first file.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// With a concurrency of 1 the decoder reads nothing ahead, and has no goroutine to stop.
	stream, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r, err := newReader(stream)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	r.close = file.Close
	return r, nil
}

func newReader(tarStream io.Reader) (*Reader, error) {
	r := &Reader{archive: newArchive(tarStream)}
	data, err := r.archive.nextJSON(indexName)
	if err != nil && (!errors.Is(err, ErrDamaged) || errors.Is(err, errPastLimit)) {
		return nil, err
	}
	// The version comes first, since another one may give the other fields other types.
	err = errors.Join(err, json.Unmarshal(data, &r.index))
	switch {
	case r.index.Version == 0:
		return nil, errors.New("it does not start as a blvq bundle does")
	case r.index.Version != Version:
		return nil, fmt.Errorf("it has version %d, and this blvq reads version %d", r.index.Version, Version)
	case err != nil:
		return nil, blame(err)
	}
	if data, err = r.archive.nextJSON(r.index.memberName(manifest.FileName)); err != nil {
		return nil, err
	}
	if r.Manifest, err = manifest.Parse(manifest.FileName, data); err == nil {
		err = r.index.check(r.Manifest)
	}
	if err != nil {
		return nil, damagedf("%w", err)
	}
	return r, nil
}

// Close closes the bundle's file.
func (r *Reader) Close() error { return r.close() }

// IsUpdate reports whether Extract needs an earlier build.
func (r *Reader) IsUpdate() bool { return r.index.isUpdate() }

// Bytes is the size of all the files, unpacked.
func (r *Reader) Bytes() (total int64) {
	for _, f := range r.Manifest.Files {
		total += f.Bytes
	}
	return total
}

// A Sink stores what write produces as a file, as manifest.Stage's Add does.
type Sink func(role, name string, write func(io.Writer) error) error

// Extract gives add each file of the manifest. None can be trusted unless Extract succeeds. base is the build that an
// update is for, and may otherwise be nil.
func (r *Reader) Extract(ctx context.Context, base *Build, add Sink, report progress.Reporter) error {
	kept, err := r.keptFrom(base)
	if err != nil {
		return err
	}
	advance := report.Step("Unpacking", r.Bytes())
	for _, f := range r.Manifest.Files {
		size := r.index.memberBytes(f)
		if err := r.archive.next(r.index.memberName(f.Name), size, size); err != nil {
			return err
		}
		if err := add(f.Role, f.Name, func(w io.Writer) error { return r.assemble(meter{ctx, w, advance}, f, kept[f.Name]) }); err != nil {
			return err
		}
	}
	return r.archive.end()
}

// keptFrom returns the content that each patch draws on. A base is known by its digest, whatever it is called.
func (r *Reader) keptFrom(base *Build) (map[string][]byte, error) {
	kept := map[string][]byte{}
	for _, f := range r.Manifest.Files {
		p, isPatched := r.index.Patches[f.Name]
		if !isPatched {
			continue
		}
		var old manifest.File
		if base != nil {
			old, _ = base.Manifest.Find(p.Base.Role)
		}
		if old.Name == "" || old.SHA256 != p.Base.SHA256 || old.Bytes != p.Base.Bytes {
			return nil, fmt.Errorf("it updates another build, the one whose %s has SHA-256 %s: give that with --from, or use a whole bundle",
				p.Base.Name, p.Base.SHA256)
		}
		kept[f.Name] = base.content[old.Name]
	}
	return kept, nil
}

func (r *Reader) assemble(w io.Writer, f manifest.File, base []byte) error {
	digest := manifest.NewDigest()
	w = io.MultiWriter(w, digest)
	for _, p := range r.index.pieces(f) {
		if _, err := io.CopyN(w, r.archive, p.New); err != nil {
			return err
		}
		if _, err := w.Write(base[p.At : p.At+p.Kept]); err != nil {
			return err
		}
	}
	if digest.File(f.Role, f.Name) != f {
		return damagedf("%s does not have the SHA-256 that the manifest lists; copy or download the bundle again", f.Name)
	}
	return nil
}
