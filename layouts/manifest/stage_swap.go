package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A new build is written to stagingDir. Renaming that to committedDir is the commit point: before it the old build
// is untouched, and after it any command can finish the swap. The old build leaves through retiredDir, because
// renaming a large file is instant and removing one is not.
const (
	workDir      = ".blvq"
	stagingDir   = workDir + "/staging"
	committedDir = workDir + "/committed"
	retiredDir   = committedDir + "/" + workDir // a name that no manifest may list
)

// finish moves a committed build into place. It can be cut off anywhere and run again.
func finish(dir string) error {
	moves, err := remainingMoves(dir)
	if err != nil {
		return err
	}
	for _, m := range moves {
		if err := m.do(); err != nil {
			return err
		}
	}
	if len(moves) > 0 {
		flush(dir)
	}
	return os.RemoveAll(filepath.Join(dir, committedDir))
}

// remainingMoves lists what is left of a swap. No system call exchanges several files in a folder that also holds the
// user's, so the order does the work: the old manifest leaves first, all old files leave before a new one comes, and
// the new manifest comes last. Two builds are thus never mixed, and a manifest is never there without its files.
func remainingMoves(dir string) (moves []move, err error) {
	committed, retired := filepath.Join(dir, committedDir), filepath.Join(dir, retiredDir)
	if !exists(filepath.Join(committed, FileName)) {
		return nil, nil
	}
	oldHome := dir
	if exists(filepath.Join(retired, FileName)) {
		oldHome = retired
	}
	old, errOld := readOrEmpty(oldHome)
	next, errNext := read(committed)
	if err := errors.Join(errOld, errNext, os.MkdirAll(retired, 0o777)); err != nil {
		return nil, err
	}
	for _, name := range append([]string{FileName}, old.Names()...) {
		// A name that has changed hands already is no longer the old build's.
		hasChangedHands := exists(filepath.Join(retired, name)) || next.lists(name) && !exists(filepath.Join(committed, name))
		if !hasChangedHands && exists(filepath.Join(dir, name)) {
			moves = append(moves, move{name, dir, retired})
		}
	}
	for _, name := range append(next.Names(), FileName) {
		if exists(filepath.Join(committed, name)) {
			moves = append(moves, move{name, committed, dir})
		}
	}
	return moves, nil
}

// A move takes a file from one folder to another, and overwrites nothing.
type move struct{ name, from, to string }

func (m move) do() error {
	target := filepath.Join(m.to, m.name)
	if exists(target) {
		return fmt.Errorf("%s is in the way of a finished build, and will not be overwritten: move it, and try again", target)
	}
	return os.Rename(filepath.Join(m.from, m.name), target)
}

// flush makes a folder's renames outlast a power cut, on the systems that can sync a folder.
func flush(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
