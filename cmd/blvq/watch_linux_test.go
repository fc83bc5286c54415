package main

import (
	"bytes"
	"encoding/binary"
	"iter"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"blvq/internal/testkit"
)

// A watcher reports the names that appear in, or move out of, a site's folders. A timer could not hit the swap, which
// takes under a millisecond.
type watcher struct {
	site
	fd      int
	folders map[int]string
}

func (s site) watch(folders ...string) *watcher {
	w := &watcher{s, testkit.Must(unix.InotifyInit1(unix.IN_CLOEXEC)), map[int]string{}}
	for _, folder := range folders {
		w.add(folder)
	}
	return w
}

func (w *watcher) add(folder string) {
	// A new folder may be gone already.
	if id, err := unix.InotifyAddWatch(w.fd, w.path(folder), unix.IN_CREATE|unix.IN_MOVE); err == nil {
		w.folders[id] = folder
	}
}

// changes yields paths relative to the site, until the process has ended. It can be used once.
func (w *watcher) changes(p *process) iter.Seq[string] {
	return func(yield func(string) bool) {
		// Closing takes the kernel milliseconds, which must not delay what the caller does next.
		defer func() { go func() { testkit.Check(unix.Close(w.fd)) }() }()
		buffer := make([]byte, 1<<16)
		for {
			if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}}, 5); ready <= 0 {
				if p.hasEnded() {
					return
				}
				continue
			}
			for events := buffer[:testkit.Must(unix.Read(w.fd, buffer))]; len(events) > 0; {
				var event unix.InotifyEvent
				header := testkit.Must(binary.Decode(events, binary.NativeEndian, &event))
				name := string(bytes.TrimRight(events[header:][:event.Len], "\x00"))
				events = events[header+int(event.Len):]
				path := filepath.Join(w.folders[int(event.Wd)], name)
				if event.Mask == unix.IN_CREATE|unix.IN_ISDIR {
					w.add(path)
				}
				if name != "" && !yield(path) {
					return
				}
			}
		}
	}
}

// hasEnded leaves the process to be waited for.
func (p *process) hasEnded() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, p.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// startUntil returns a process just after its nth change to a path that starts with prefix, or after its end.
func (s site) startUntil(prefix string, n int, args ...string) *process {
	w := s.watch(".", "cache", "tmp", "dist", "dist/.blvq")
	p := s.start(args...)
	for path := range w.changes(p) {
		if strings.HasPrefix(path, prefix) {
			if n--; n == 0 {
				break
			}
		}
	}
	return p
}
