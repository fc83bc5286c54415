package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"blvq/internal/testkit"
)

func TestBuildsGiveTheSameBytesFromACacheThatIsWarmSharedEvictedOrCleared(t *testing.T) {
	s := newSite(t)
	want := s.rehearse(feedbackBuild).result
	s.wantExit(s.start(feedbackBuild...), exitDone, "comes from the cache")
	s.wantOnly("dist", want)

	s.run("cache", "clear")
	roomy := s.start(append(feedbackBuild, "-o", "roomy", "--threads", "1")...)
	// This limit holds about half of a build's entries.
	tight := s.with("BLVQ_CACHE_SIZE=3MB").startUntil("cache/", 20, append(feedbackBuild, "-o", "tight", "--threads", "3")...)
	s.run("cache", "clear")
	for _, p := range []*process{roomy, tight} {
		if s.wantExit(p, exitDone); strings.Contains(p.output.String(), "cache is not used") {
			t.Errorf("a build lost its cache:\n%s", &p.output)
		}
	}
	s.wantOnly("roomy", want)
	s.wantOnly("tight", want)
}

func TestAFolderThatIsBeingBuiltTurnsOtherWritersAway(t *testing.T) {
	s := newSite(t)
	s.run(oldBuild...)
	s.run("pack", "dist", "-o", "old.tar.zst")
	first := s.startUntil("dist/.blvq/staging", 1, verifiedBuild...)
	testkit.Check(first.Process.Signal(syscall.SIGSTOP))
	for _, args := range [][]string{newBuild, {"convert", testkit.Tiny()}, {"unpack", "old.tar.zst", "-o", "dist"}} {
		s.wantExit(s.start(args...), exitNoVerdict, "another blvq is writing to dist")
	}
	s.run("verify", "dist")
	testkit.Check(first.Process.Signal(syscall.SIGCONT))
	s.wantExit(first, exitDone)
	s.run("verify", "dist")
	s.wantSame("dist", s.list("dist").ggufs(), built(t, verifiedBuild).ggufs())
}

func TestBuildsThatRaceForAFolderLeaveAWinnersWhole(t *testing.T) {
	s, builds := newSite(t), [][]string{oldBuild, newBuild, oldBuild, newBuild}
	results := slices.Repeat([]listing{built(t, oldBuild), built(t, newBuild)}, 2)
	for round := range 4 {
		dir := fmt.Sprint("dist", round/2)
		var racers []*process
		for _, build := range builds {
			racers = append(racers, s.start(append(build, "-o", dir)...))
		}
		var winners []listing
		for i, p := range racers {
			if p.wait() == exitDone {
				winners = append(winners, results[i])
			} else {
				s.wantExit(p, exitNoVerdict, "another blvq is writing")
			}
		}
		if got := s.list(dir); !slices.ContainsFunc(winners, func(want listing) bool { return maps.Equal(got, want) }) {
			t.Fatalf("%s holds %v, and the winners built %v", dir, got, winners)
		}
	}
}
