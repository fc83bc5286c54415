package hub

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"blvq/internal/temporary"
)

const (
	lengthSize    = 8
	maxHeaderSize = 100_000_000
)

// Peek returns a folder from which a model's settings and tensor shapes can be read, and leaves the cache as it is.
// Weights that are not cached read as zeros, and no checksum covers their headers.
// Unless Peek fails, the caller must call cleanup.
func (c *Client) Peek(ctx context.Context, id ID, wanted func(string) bool) (dir string, cleanup func() error, err error) {
	commit, files, err := c.locate(ctx, id, wanted)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", id, err)
	}
	cache := c.cache(id)
	if !slices.ContainsFunc(files, func(f file) bool { return !cache.isLinked(commit, f) }) {
		return cache.snapshot(commit), func() error { return nil }, nil
	}
	if dir, cleanup, err = temporary.Dir(); err != nil {
		return "", nil, err
	}
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		switch cached := cache.contents(commit, f); {
		case cached != "":
			err = borrow(cached, path)
		case strings.HasSuffix(f.name, ".safetensors"):
			err = c.fetchHeader(ctx, f, path)
		default:
			err = c.fetch(ctx, f, path, nil)
		}
		if err != nil {
			return "", nil, errors.Join(fmt.Errorf("%s: %s: %w", id, f.name, err), cleanup())
		}
	}
	return dir, cleanup, nil
}

func borrow(cached, path string) error {
	if target, err := filepath.Abs(cached); err == nil && os.Symlink(target, path) == nil {
		return nil
	}
	return copyFile(cached, path)
}

// fetchHeader pads the header with a hole, because a safetensors reader checks the length of the file.
func (c *Client) fetchHeader(ctx context.Context, f file, path string) error {
	if f.size < lengthSize {
		return fmt.Errorf("%d bytes are too few for a safetensors file", f.size)
	}
	prefix, err := c.fetchPrefix(ctx, f, lengthSize)
	if err != nil {
		return err
	}
	length, limit := binary.LittleEndian.Uint64(prefix), min(maxHeaderSize, f.size-lengthSize)
	if length > uint64(limit) {
		return fmt.Errorf("not a safetensors file: its header claims %d bytes, and at most %d can be right", length, limit)
	}
	if prefix, err = c.fetchPrefix(ctx, f, lengthSize+int64(length)); err != nil {
		return err
	}
	if err := os.WriteFile(path, prefix, 0o600); err != nil {
		return err
	}
	return os.Truncate(path, f.size)
}

// fetchPrefix starts at zero, so it also suits a server that ignores Range.
func (c *Client) fetchPrefix(ctx context.Context, f file, size int64) ([]byte, error) {
	var prefix bytes.Buffer
	err := c.retry(ctx, maxAttempts, func() (int64, error) {
		prefix.Reset()
		return 0, c.get(ctx, f.address, fmt.Sprintf("bytes=0-%d", size-1), func(response *http.Response) error {
			if response.StatusCode != http.StatusOK && !startsAt(response, 0) {
				return errBadRange
			}
			return copyExactly(&prefix, response.Body, size)
		})
	})
	return prefix.Bytes(), err
}
