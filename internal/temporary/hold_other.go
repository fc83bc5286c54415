//go:build !unix

package temporary

import (
	"os"
	"time"
)

// Windows cannot rename a file that is locked, so age has to tell what is abandoned.
const abandonedAfter = 24 * time.Hour

func hold(string) (release func() error, isHeld bool) { return func() error { return nil }, true }

func removeIfAbandoned(path string) {
	if info, err := os.Lstat(path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
		_ = os.RemoveAll(path)
	}
}
