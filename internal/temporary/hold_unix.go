//go:build unix

package temporary

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// The system drops a lock however its process ends, so an entry without one is abandoned.
func lockOn(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }

func hold(path string) (release func() error, isHeld bool) {
	lock := lockOn(path)
	_ = lock.Lock() // where there are no locks, no sweep gets one either
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		_ = lock.Unlock() // it guards nothing
		return nil, false
	}
	return lock.Unlock, true
}

func removeIfAbandoned(path string) {
	lock := lockOn(path)
	if locked, _ := lock.TryLock(); locked {
		_, _ = os.RemoveAll(path), lock.Unlock()
	}
}
