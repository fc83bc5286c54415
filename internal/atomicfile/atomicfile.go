// Package atomicfile writes a file whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"blvq/internal/temporary"
)

// Write replaces the file at path with what write produces, unless that fails. It creates the file's folder.
func Write(path string, write func(io.Writer) error) error {
	// A rename would put the file in the place of a link or a device.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, and will not be replaced", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, remove, err := temporary.File(filepath.Dir(path), 0o666)
	if err != nil {
		return blame(path, err)
	}
	w := &writer{file: file, path: path}
	w.syncs.SetLimit(1)
	if err = errors.Join(write(w), w.syncs.Wait()); err == nil {
		err = w.sync()
	}
	if err = errors.Join(err, blame(path, file.Close())); err == nil {
		err = os.Rename(file.Name(), path)
	}
	return errors.Join(err, remove())
}

// A writer fills the temporary file that will become path.
type writer struct {
	file *os.File
	path string
	// syncs keep the disk busy while the rest is computed, so that little is left to wait for at the end.
	syncs    errgroup.Group
	unsynced int
}

const syncBytes = 16 << 20

func (w *writer) sync() error { return blame(w.path, w.file.Sync()) }

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.unsynced += n; w.unsynced >= syncBytes && w.syncs.TryGo(w.sync) {
		w.unsynced = 0
	}
	return n, blame(w.path, err)
}

// blame puts path in an error, in place of the temporary name that the user has never seen.
func blame(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: failure.Err}
	}
	return err
}

// Same reports whether two paths name one existing file.
func Same(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
