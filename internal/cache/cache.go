// Package cache keeps results that are slow to compute, keyed by the content that they came from.
package cache

import (
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"blvq/internal/atomicfile"
	"blvq/internal/temporary"
)

// generation is part of every key. Raise it when a change to the engine, the quantizers or a cached type outdates old entries.
const generation = 4

const defaultLimit = 2_000_000_000

// A Cache is a folder of zstd-compressed entries. The least recently used go when it outgrows its limit.
type Cache struct {
	Dir   string
	Limit int64
}

// FromEnvironment returns the cache that BLVQ_CACHE and BLVQ_CACHE_SIZE describe. Where there is no cache folder, as
// in a container without a home, it keeps nothing. Entries that a killed process left half written are removed.
func FromEnvironment() (*Cache, error) {
	c := &Cache{Dir: os.Getenv("BLVQ_CACHE"), Limit: defaultLimit}
	if base, err := os.UserCacheDir(); c.Dir == "" && err == nil {
		c.Dir = filepath.Join(base, "blvq")
	}
	if size := os.Getenv("BLVQ_CACHE_SIZE"); size != "" {
		limit, err := humanize.ParseBytes(size)
		if err != nil {
			return nil, fmt.Errorf("BLVQ_CACHE_SIZE is %q, not a size such as 2GB", size)
		}
		c.Limit = int64(limit)
	}
	temporary.Sweep(c.Dir)
	return c, nil
}

// A Key names an entry.
type Key string

// NewKey digests everything that a result depends on. The parts are strings, numbers and slices of them.
func NewKey(parts ...any) Key {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%d %#v", generation, parts) // a hash takes every write
	return Key(fmt.Sprintf("%x.zst", hash.Sum(nil)))
}

var entryName = regexp.MustCompile(`^[0-9a-f]{64}\.zst$`)

func (c *Cache) isOff() bool { return c == nil || c.Dir == "" || c.Limit == 0 }

// Get fills value from an entry. One that is missing or damaged is a miss.
func (c *Cache) Get(key Key, value any) bool {
	if c.isOff() {
		return false
	}
	path := filepath.Join(c.Dir, string(key))
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	decoder, err := zstd.NewReader(file)
	if err != nil {
		return false
	}
	defer decoder.Close()
	if gob.NewDecoder(decoder).Decode(value) != nil {
		return false
	}
	// The checksum comes after the content.
	if _, err := io.Copy(io.Discard, decoder); err != nil {
		return false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // a read-only cache still serves
	return true
}

// Put stores an entry.
func (c *Cache) Put(key Key, value any) error {
	if c.isOff() {
		return nil
	}
	// Entries derive from users' photos and captions.
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	err := atomicfile.Write(filepath.Join(c.Dir, string(key)), func(w io.Writer) error {
		encoder, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
		if err != nil {
			return err
		}
		return errors.Join(gob.NewEncoder(encoder).Encode(value), encoder.Close())
	})
	return errors.Join(err, c.shrinkTo(c.Limit))
}

// entries lists the cache's own files, most recently used first.
func (c *Cache) entries() (entries []fs.FileInfo, err error) {
	files, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil && entryName.MatchString(file.Name()) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return entries, err
}

// Usage returns the number of entries and their size.
func (c *Cache) Usage() (count int, bytes int64, err error) {
	entries, err := c.entries()
	for _, entry := range entries {
		bytes += entry.Size()
	}
	return len(entries), bytes, err
}

// Clear removes every entry, and no other file.
func (c *Cache) Clear() error { return c.shrinkTo(-1) }

func (c *Cache) shrinkTo(limit int64) error {
	entries, err := c.entries()
	for _, entry := range entries {
		if limit -= entry.Size(); limit < 0 {
			if failure := os.Remove(filepath.Join(c.Dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
