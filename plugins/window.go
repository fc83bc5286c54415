package plugins

import (
	"errors"
	"os"

	"blvq/internal/mapped"
	"blvq/internal/parallel"
	"blvq/internal/temporary"
)

const (
	slotBytes = 4 << 20
	maxSlots  = 16
)

// A window is memory shared with a plugin, cut into a slot for each request in flight. Rows pass through it, because
// a gRPC message would copy them several times more.
type window struct {
	*mapped.File
	path   string
	remove func() error
	free   chan int // offsets of the slots not in use
}

func newWindow() (*window, error) {
	file, remove, err := temporary.File(os.TempDir(), 0o600)
	if err != nil {
		return nil, err
	}
	slots := min(maxSlots, parallel.Threads()+1)
	w := &window{path: file.Name(), remove: remove, free: make(chan int, slots)}
	for slot := range slots {
		w.free <- slot * slotBytes
	}
	if err = errors.Join(file.Truncate(int64(slots)*slotBytes), file.Close()); err == nil {
		w.File, err = mapped.Open(w.path)
	}
	if err != nil {
		w.unlink()
		return nil, err
	}
	return w, nil
}

// unlink leaves nothing behind if blvq is killed. Windows refuses while the file is mapped, so Close tries again.
func (w *window) unlink() { _ = w.remove() }

func (w *window) Close() error {
	defer w.unlink()
	return w.File.Close()
}
