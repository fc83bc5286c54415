package main

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"blvq/internal/testkit"
)

// What a kill can leave.
const (
	leftOld         = "the old build"
	leftNew         = "the new build"
	leftStaged      = "a half-written build"
	leftSwap        = "an unfinished swap"
	leftInCache     = "debris in the cache"
	leftInTemporary = "debris in TMPDIR"
)

// A moment is a random one of a build's first so many changes below a prefix. Without a prefix, it is a random time.
type moment struct {
	rehearsal
	prefix  string
	changes int
}

// A rehearsal is a build that has run to its end.
type rehearsal struct {
	build    []string
	duration time.Duration
	result   listing
}

func (s site) rehearse(build []string) rehearsal {
	start := time.Now()
	s.run(build...)
	return rehearsal{build, time.Since(start), s.list("dist")}
}

func TestFiftyKillsLoseNothing(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(7, 7))
	s.write("dist/notes/mine.txt", "mine")
	plain, withPlugin := s.rehearse(newBuild), s.rehearse(pluginBuild)
	moments := []moment{
		{rehearsal: plain},
		{rehearsal: withPlugin},
		{plain, "cache/", 1},
		{withPlugin, "tmp/", 3},
		{plain, "dist/.blvq/staging/", 11},
		{plain, "dist/.blvq/committed", 2},
		{plain, "dist/tiny", 2},
		{plain, "dist/manifest.json", 2},
	}
	old, seen := s.rehearse(oldBuild).result, map[string]int{}

	// Where a signal lands is up to the scheduler, so this goes on until each phase has been hit.
	phases := []string{leftOld, leftNew, leftStaged, leftSwap, leftInCache, leftInTemporary}
	for round, kills := 0, 0; kills < 50 || slices.ContainsFunc(phases, func(phase string) bool { return seen[phase] == 0 }); round++ {
		if round == 400 {
			t.Fatalf("%d kills have left only %v", kills, seen)
		}
		m, signal := moments[round%len(moments)], syscall.SIGKILL
		if round%5 == 4 {
			signal = syscall.SIGINT
		}
		var p *process
		if m.prefix == "" {
			p = s.start(m.build...)
			time.Sleep(time.Duration(random.Int64N(int64(m.duration))))
		} else {
			if m.prefix == "cache/" {
				s.run("cache", "clear")
			}
			p = s.startUntil(m.prefix, 1+random.IntN(m.changes), m.build...)
		}
		testkit.Check(p.Process.Signal(signal))
		if p.wait() != exitDone {
			kills++
		}

		for _, left := range s.judgeKill(old, m.result) {
			if seen[left]++; signal == syscall.SIGINT && left != leftOld && left != leftNew {
				t.Fatalf("Ctrl-C left %s\n%s", left, &p.output)
			}
		}
		// A reader finishes a swap, and so does a build.
		if round/len(moments)%2 == 0 && s.has("dist/.blvq/committed") {
			s.run("inspect", "dist")
			s.wantSame("dist after inspect", s.list("dist"), m.result)
		}
		s.run(oldBuild...)
		s.wantOnly("dist", old)
	}
	t.Log(seen)
}

func (s site) has(pattern string) bool { return testkit.Must(filepath.Glob(s.path(pattern))) != nil }

// judgeKill looks at dist as a program that knows nothing of blvq would, and says what a kill has left.
func (s site) judgeKill(old, next listing) (left []string) {
	s.Helper()
	for pattern, what := range map[string]string{"dist/.blvq/staging/*": leftStaged, "cache/.*": leftInCache, "tmp/*": leftInTemporary} {
		if s.has(pattern) {
			left = append(left, what)
		}
	}
	visible := s.list("dist").without(func(name string) bool { return strings.HasPrefix(name, ".blvq/") })
	isPartOf := func(build listing) bool {
		return len(visible.without(func(name string) bool { return visible[name] == build[name] })) == 0
	}
	isSwapping := s.has("dist/.blvq/committed/manifest.json")
	switch {
	case isSwapping && (maps.Equal(visible, old) || visible["manifest.json"] == "" && (isPartOf(old) || isPartOf(next))):
		return append(left, leftSwap)
	case maps.Equal(visible, old):
		return append(left, leftOld)
	case maps.Equal(visible, next):
		return append(left, leftNew)
	}
	s.Fatalf("dist holds %v,\nwhich is neither %v\nnor %v", visible, old, next)
	return nil
}

func TestTheNextRunClearsWhatAnyKilledCommandLeaves(t *testing.T) {
	s := newSite(t)
	s.run(oldBuild...)
	old := s.list("dist")
	kill := func(p *process) {
		testkit.Check(p.Process.Kill())
		s.wantExit(p, -1)
	}
	kill(s.startUntil("tmp/", 1, feedbackBuild...))
	kill(s.startUntil("tmp/", 1, "compare", testkit.Tiny(), "--recipe", "q4_0", "--recipe", "q8_0"))
	if !s.has("tmp/*") {
		t.Fatal("compare left nothing to clear")
	}
	s.run(oldBuild...)
	s.wantOnly("dist", old)

	for tries := 0; !s.has(".blvq-*"); tries++ {
		if tries == 50 {
			t.Fatal("pack left nothing to clear")
		}
		testkit.Check(os.RemoveAll(s.path("model.tar.zst")))
		p := s.startUntil(".blvq-", 1, "pack", "dist", "-o", "model.tar.zst")
		testkit.Check(p.Process.Kill())
		p.wait()
	}
	if s.has("model.tar.zst") {
		t.Error("half a bundle has its name")
	}
	if s.run("pack", "dist", "-o", "model.tar.zst"); s.has(".blvq-*") {
		t.Error("the second pack kept the debris of the first")
	}
}

func TestAPluginThatDiesReplacesNothing(t *testing.T) {
	s := newSite(t)
	s.run(oldBuild...)
	old := s.list("dist")
	s.wantExit(s.with(mortalVariable+"=1").start(pluginBuild...), exitNoVerdict, "Writing", "rounder", "it crashed")
	s.wantOnly("dist", old)
}
