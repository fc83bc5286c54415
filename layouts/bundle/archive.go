package bundle

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/zstd"
)

// An archive reads a tar stream from outside. It accepts only the member that is asked for, and lets the stream yield
// no more than that member's size and framing, however far the rest would decompress.
type archive struct {
	stream  *io.LimitedReader
	members *tar.Reader
}

func newArchive(r io.Reader) archive {
	stream := &io.LimitedReader{R: r}
	return archive{stream, tar.NewReader(stream)}
}

// blame puts an error down to the bundle's content, unless it came from the disk.
func blame(err error) error {
	if _, isDisk := errors.AsType[*fs.PathError](err); isDisk {
		return err
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return damagedf("it has a zstd window %w of %d MiB", errPastLimit, maxWindow>>20)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damagedf("it ends too soon; copy or download it again")
	}
	return damagedf("%w; copy or download it again", err)
}

// next moves to a member that must have that name, and from least to most bytes.
func (a archive) next(name string, least, most int64) error {
	a.stream.N = maxFraming
	header, err := a.members.Next()
	switch {
	case err != nil:
		return blame(err)
	case header.Name != name:
		return damagedf("it has %q in place of %s", header.Name, name)
	case header.Typeflag != tar.TypeReg:
		return damagedf("%s is not a regular file", name)
	case header.Size > most && least < most:
		return damagedf("%s has %d bytes, %w of %d", name, header.Size, errPastLimit, most)
	case header.Size < least || header.Size > most:
		return damagedf("%s has %d bytes, where %d are allowed", name, header.Size, most)
	}
	a.stream.N = header.Size
	return nil
}

// Read reads the current member.
func (a archive) Read(p []byte) (int, error) {
	n, err := a.members.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = blame(err)
	}
	return n, err
}

func (a archive) nextJSON(name string) ([]byte, error) {
	if err := a.next(name, 0, maxJSONBytes); err != nil {
		return nil, err
	}
	return io.ReadAll(a)
}

// end reads the stream out. Only then is zstd's checksum tested, which is all that covers the index and the manifest.
func (a archive) end() error {
	a.stream.N = maxFraming
	if header, err := a.members.Next(); err == nil {
		return damagedf("it holds %q, which its manifest does not list", header.Name)
	} else if !errors.Is(err, io.EOF) {
		return blame(err)
	}
	if _, err := io.Copy(io.Discard, a.stream); err != nil {
		return blame(err)
	}
	if a.stream.N == 0 {
		return damagedf("it goes on after its last file")
	}
	return nil
}
