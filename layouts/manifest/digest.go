package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"math"
	"os"
	"strings"

	"blvq/internal/parallel"
)

// A Digest is a writer that keeps only the size and the SHA-256 of what it is given.
type Digest struct {
	hash  hash.Hash
	bytes int64
}

// NewDigest returns the digest of nothing.
func NewDigest() *Digest { return &Digest{hash: sha256.New()} }

func (d *Digest) Write(p []byte) (int, error) {
	d.bytes += int64(len(p))
	return d.hash.Write(p)
}

// File returns the record of a file that holds what has been written.
func (d *Digest) File(role, name string) File {
	return File{Name: name, Role: role, Bytes: d.bytes, SHA256: hex.EncodeToString(d.hash.Sum(nil))}
}

// Describe returns the record of a file with that content.
func Describe(role, name string, content []byte) File {
	d := NewDigest()
	_, _ = d.Write(content) // hashing cannot fail
	return d.File(role, name)
}

// HashFile returns a file's SHA-256 in hexadecimal.
func HashFile(path string) (string, error) { return hashPiece(path, 0, math.MaxInt64) }

// pieceBytes is part of a source's digest, which manifests store.
const pieceBytes = 64 << 20

// HashInPieces returns, for each file, a line with the SHA-256 of each piece of it. Pieces let threads share one file.
func HashInPieces(paths []string) ([]string, error) {
	digests := make([]string, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		lines := make([]string, max(1, (info.Size()+pieceBytes-1)/pieceBytes))
		err = parallel.TrySpans(len(lines), 1, func(piece, _ int) (err error) {
			lines[piece], err = hashPiece(path, int64(piece)*pieceBytes, pieceBytes)
			return err
		})
		if err != nil {
			return nil, err
		}
		digests[i] = strings.Join(lines, "\n")
	}
	return digests, nil
}

func hashPiece(path string, offset, bytes int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	d := NewDigest()
	_, err = io.Copy(d, io.NewSectionReader(file, offset, bytes))
	return d.File("", "").SHA256, errors.Join(err, file.Close())
}
