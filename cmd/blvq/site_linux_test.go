package main

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"blvq/internal/testkit"
	"blvq/layouts/manifest"
)

// Quick builds of the tiny model, which differ in every file and share the files' names.
var (
	oldBuild      = buildArgs("--method nearest --max-captions 2 --no-verify")
	newBuild      = buildArgs("--method nearest --max-captions 3 --no-verify")
	verifiedBuild = buildArgs("--method nearest --max-captions 4 --samples 1 --max-tokens 2")
	feedbackBuild = buildArgs("--max-captions 4 --max-images 1 --image-size 64 --no-verify")
	pluginBuild   = buildArgs("--method rounder --max-captions 3 --no-verify")
)

func buildArgs(flags string) []string {
	return slices.Clip(append([]string{"build", testkit.Tiny()}, strings.Fields(flags)...)) // so that callers may append
}

// A site is a user's machine: a working folder with its own cache, TMPDIR and plugins. Builds go to dist.
type site struct {
	*testing.T
	dir string
	// env outranks the site's own variables.
	env []string
}

func newSite(t *testing.T) site {
	// t.TempDir would be too long a place for a socket.
	s := site{T: t, dir: testkit.Must(os.MkdirTemp("", "site"))} //nolint:usetesting
	t.Cleanup(func() { testkit.Check(os.RemoveAll(s.dir)) })
	for _, name := range []string{"cache", "tmp", "plugins"} {
		testkit.Check(os.Mkdir(s.path(name), 0o700))
	}
	testkit.Check(os.Symlink(testkit.Must(os.Executable()), s.path("plugins/rounder")))
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) with(env ...string) site {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s site) write(name, content string) {
	testkit.Check(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	testkit.Check(os.WriteFile(s.path(name), []byte(content), 0o666))
}

// A process is a program that has started at a site.
type process struct {
	*exec.Cmd
	output bytes.Buffer
}

func (s site) startProgram(program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(s.Context(), program, args...)}
	p.Dir, p.Stdout, p.Stderr = s.dir, &p.output, &p.output
	p.Env = slices.Concat(os.Environ(), []string{"BLVQ_CACHE=" + s.path("cache"), "BLVQ_CACHE_SIZE=", "TMPDIR=" + s.path("tmp"),
		"BLVQ_PLUGIN_DIR=" + s.path("plugins"), "HF_HUB_OFFLINE=1"}, s.env)
	testkit.Check(p.Start())
	return p
}

func (s site) start(args ...string) *process { return s.startProgram("blvq", args...) }

// wait returns the exit code, which is -1 after a fatal signal.
func (p *process) wait() int {
	_ = p.Wait() // the code says it all
	return p.ProcessState.ExitCode()
}

// wantExit waits for a process, which must end with that code and have printed the phrases.
func (s site) wantExit(p *process, code int, phrases ...string) {
	s.Helper()
	if got := p.wait(); got != code || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(p.output.String(), phrase) }) {
		s.Fatalf("%v: exit %d, want %d and %q\n%s", p.Args, got, code, phrases, &p.output)
	}
}

func (s site) run(args ...string) {
	s.Helper()
	s.wantExit(s.start(args...), exitDone)
}

// A listing maps the path of each file below a folder to its SHA-256, and that of each empty folder to nothing.
type listing map[string]string

// list leaves out a build folder's lock, which is meant to stay.
func (s site) list(dir string) listing {
	files := listing{}
	testkit.Check(fs.WalkDir(os.DirFS(s.path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		delete(files, filepath.Dir(name))
		if files[name] = ""; entry.Type().IsRegular() {
			files[name], err = manifest.HashFile(filepath.Join(s.path(dir), name))
		}
		return err
	}))
	return files.without(func(name string) bool { return strings.HasSuffix(name, ".blvq/lock") })
}

func (l listing) without(isLeftOut func(name string) bool) listing {
	l = maps.Clone(l)
	maps.DeleteFunc(l, func(name, _ string) bool { return isLeftOut(name) })
	return l
}

func (l listing) ggufs() listing {
	return l.without(func(name string) bool { return filepath.Ext(name) != ".gguf" })
}

func (s site) wantSame(what string, got, want listing) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// wantOnly fails unless dir holds just those files, and neither the cache nor TMPDIR holds any debris.
func (s site) wantOnly(dir string, want listing) {
	s.Helper()
	s.wantSame(dir, s.list(dir), want)
	s.wantNoDebris()
}

func (s site) wantNoDebris() {
	s.Helper()
	s.wantSame("TMPDIR", s.list("tmp"), listing{})
	s.wantSame("the cache", s.list("cache").without(func(name string) bool { return filepath.Ext(name) == ".zst" }), listing{})
}

// built returns what a build leaves at a site where nothing disturbs it.
func built(t *testing.T, args []string) listing {
	s := newSite(t)
	s.run(args...)
	return s.list("dist")
}
