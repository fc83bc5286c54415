package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"blvq/internal/testkit"
)

// startLimited lets no file grow past a size. A write then fails as on a full disk, and that takes no privilege.
func (s site) startLimited(bytes int, args ...string) *process {
	return s.startProgram("sh", append([]string{"-c", `ulimit -f "$0" && exec blvq "$@"`, strconv.Itoa(bytes / 512)}, args...)...)
}

func TestAFailedWriteKeepsEachCommandsEarlierOutput(t *testing.T) {
	s := newSite(t)
	s.run(append(newBuild, "-o", "next")...)
	s.run("pack", "next", "-o", "next.tar.zst")
	s.run(append(oldBuild, "-o", "out/dist")...)
	s.run("pack", "out/dist", "-o", "out/model.tar.zst")
	s.run("imatrix", testkit.Tiny(), "--max-captions", "2", "-o", "out/imatrix.gguf")
	before := s.list("out")
	for _, c := range []struct {
		limit   int
		args    []string
		culprit string
	}{
		{4 << 10, append(newBuild, "-o", "out/dist"), "imatrix.gguf"},
		{500 << 10, append(newBuild, "-o", "out/dist"), "tiny-smolvlm-blv.gguf"},
		{500 << 10, append(newBuild, "-o", "out/absent"), "tiny-smolvlm-blv.gguf"},
		{64 << 10, append(feedbackBuild, "-o", "out/dist"), "scratch file, which TMPDIR can move"},
		{2 << 20, append(feedbackBuild, "-o", "out/dist"), "scratch file, which TMPDIR can move"},
		{500 << 10, []string{"convert", testkit.Tiny(), "-o", "out/dist"}, "tiny-smolvlm-f16.gguf"},
		{500 << 10, []string{"unpack", "next.tar.zst", "-o", "out/dist"}, "tiny-smolvlm-blv.gguf"},
		{500 << 10, []string{"pack", "next", "-o", "out/model.tar.zst"}, "out/model.tar.zst"},
		{4 << 10, []string{"imatrix", testkit.Tiny(), "--max-captions", "5", "-o", "out/imatrix.gguf"}, "out/imatrix.gguf"},
	} {
		s.wantExit(s.startLimited(c.limit, c.args...), exitNoVerdict, c.culprit+": ", "file too large")
		s.wantOnly("out", before)
	}
}

func TestABuildGoesOnWithoutACacheThatCannotBeWritten(t *testing.T) {
	s := newSite(t)
	s.write("file", "")
	s.wantExit(s.with("BLVQ_CACHE="+s.path("file/cache")).start(newBuild...), exitDone, "The cache is not used")
	s.wantOnly("dist", built(t, newBuild))
}

const namespaceVariable = "BLVQ_TEST_IN_NAMESPACE"

// inMountNamespace reports whether the test may mount. If not, it has run the test again where it may.
func inMountNamespace(t *testing.T) bool {
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), namespaceVariable+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	// Many containers forbid this, so it is no error in CI: the tests above need no namespace.
	switch output, err := again.CombinedOutput(); {
	case again.Process == nil || strings.Contains(string(output), "--- SKIP"):
		t.Skipf("this test needs to mount in a user namespace: %v\n%s", err, output)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// mountDisk gives a folder of the site a small disk of its own.
func (s site) mountDisk(folder string, bytes int) {
	testkit.Check(os.MkdirAll(s.path(folder), 0o777))
	if err := unix.Mount("tmpfs", s.path(folder), "tmpfs", 0, fmt.Sprint("size=", bytes)); err != nil {
		s.Skip(err)
	}
	s.Cleanup(func() { testkit.Check(unix.Unmount(s.path(folder), 0)) })
}

// fill takes all but so many bytes of a mounted folder's disk.
func (s site) fill(folder string, spare int) {
	var disk unix.Statfs_t
	testkit.Check(unix.Statfs(s.path(folder), &disk))
	s.write(filepath.Join(folder, "ballast"), strings.Repeat("x", int(disk.Bavail)*int(disk.Bsize)-spare))
}

func TestRealDisksThatFillUp(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	t.Run("cache", func(t *testing.T) {
		s := newSite(t)
		s.mountDisk("cache", 8<<10)
		s.wantExit(s.start(verifiedBuild...), exitDone, "The cache is not used", "no space left")
		s.wantNoDebris()
		s.wantSame("dist", s.list("dist").ggufs(), built(t, verifiedBuild).ggufs())
	})
	t.Run("scratch", func(t *testing.T) {
		s := newSite(t)
		s.mountDisk("tmp", 256<<10)
		s.run(oldBuild...)
		old := s.list("dist")
		s.wantExit(s.start(feedbackBuild...), exitNoVerdict, "TMPDIR", "no space left")
		s.wantOnly("dist", old)
	})
	t.Run("output", func(t *testing.T) {
		s := newSite(t)
		s.mountDisk("dist", 8<<20)
		s.run(oldBuild...)
		pairBytes := 0
		for _, path := range testkit.Must(filepath.Glob(s.path("dist/*smolvlm*"))) {
			pairBytes += int(testkit.Must(os.Stat(path)).Size())
		}
		// The check that comes first counts only the pair.
		for spare, phrase := range map[int]string{0: "its disk has 0 B free", pairBytes + 8<<10: "no space left"} {
			s.fill("dist", spare)
			old := s.list("dist")
			s.wantExit(s.start(newBuild...), exitNoVerdict, phrase)
			s.wantOnly("dist", old)
			testkit.Check(os.Remove(s.path("dist/ballast")))
		}
	})
}
