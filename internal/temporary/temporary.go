// Package temporary makes files and folders that a later run removes if their process is killed.
package temporary

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

// Names are short, because a socket's whole path must fit in about 100 bytes.
var ownName = regexp.MustCompile(`^\.blvq-[A-Z2-7]{10}\.tmp$`)

func newName() string { return ".blvq-" + rand.Text()[:10] + ".tmp" }

// Dir makes a private folder in the system's temporary one. remove removes it, with all that it holds.
func Dir() (path string, remove func() error, err error) {
	return create(os.TempDir(), func(path string) error { return os.Mkdir(path, 0o700) })
}

// File opens a new file in dir. Once it is closed, remove removes it, unless it has been renamed.
func File(dir string, mode os.FileMode) (file *os.File, remove func() error, err error) {
	_, remove, err = create(dir, func(path string) (err error) {
		if file != nil {
			_ = file.Close() // it is empty, and has been swept away
		}
		file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	return file, remove, err
}

func create(dir string, makeAt func(path string) error) (string, func() error, error) {
	Sweep(dir)
	for {
		path := filepath.Join(dir, newName())
		if err := makeAt(path); err != nil {
			return "", nil, err
		}
		// Until it is held, another process's sweep may take it.
		if release, isHeld := hold(path); isHeld {
			return path, func() error { return errors.Join(os.RemoveAll(path), release()) }, nil
		}
	}
}

// Sweep removes what dead processes have left in dir. What it cannot remove, such as another user's, stays.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if ownName.MatchString(entry.Name()) && (entry.IsDir() || entry.Type().IsRegular()) {
			removeIfAbandoned(filepath.Join(dir, entry.Name()))
		}
	}
}
