package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

func folderLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, workDir, "lock")) }

// lockFolder makes dir if need be, and refuses if another process is writing to it.
func lockFolder(dir string) (*flock.Flock, error) {
	busy := fmt.Errorf("another blvq is writing to %s: wait for it, or choose another folder", dir)
	if err := os.MkdirAll(filepath.Join(dir, workDir), 0o777); err != nil {
		return nil, err
	}
	lock := folderLock(dir)
	switch locked, err := lock.TryLock(); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	case !locked:
		return nil, busy
	}
	// The last holder may have removed the file since it was opened here, and a lock on that one keeps nobody out.
	held, errHeld := lock.Stat()
	named, errNamed := os.Stat(lock.Path())
	if errHeld != nil || errNamed != nil || !os.SameFile(held, named) {
		return nil, errors.Join(busy, lock.Unlock())
	}
	return lock, nil
}

// unlockAndRemove removes a folder that holds only its lock. It stays if another build moves in meanwhile.
func unlockAndRemove(dir string, lock *flock.Flock) (err error) {
	if runtime.GOOS == "windows" { // which removes a file only if nobody has it open
		err, _ = lock.Unlock(), os.Remove(lock.Path())
	} else {
		_, err = os.Remove(lock.Path()), lock.Unlock()
	}
	_, _ = os.Remove(filepath.Join(dir, workDir)), os.Remove(dir)
	return err
}
