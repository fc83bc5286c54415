package main

import (
	"maps"
	"os"
	"slices"
	"testing"

	"blvq/internal/testkit"
)

func TestAUsersFileIsKeptThoughItHasANameThatABuildWants(t *testing.T) {
	for _, name := range []string{"manifest.json", "imatrix.gguf", "report.html", "mmproj-tiny-smolvlm-blv.gguf"} {
		for _, isOverABuild := range []bool{false, true} {
			s := newSite(t)
			if isOverABuild {
				s.run(oldBuild...)
			}
			s.write("dist/"+name, "mine")
			before := s.list("dist")
			s.wantExit(s.start(verifiedBuild...), exitNoVerdict, "dist/"+name)
			s.wantOnly("dist", before)
		}
	}
}

func TestALinkIsNeitherFollowedNorReplaced(t *testing.T) {
	s := newSite(t)
	s.run(oldBuild...)
	s.write("out/mine", "mine")
	testkit.Check(os.Symlink("mine", s.path("out/imatrix.gguf")))
	testkit.Check(os.Symlink("mine", s.path("out/link")))
	before := s.list("out")
	s.wantExit(s.start(append(oldBuild, "-o", "out")...), exitNoVerdict, "will not be overwritten")
	s.wantExit(s.start("verify", "dist", "--report", "out/link"), exitNoVerdict, "not a plain file")
	s.wantOnly("out", before)
}

func TestAModelCanBeBuiltIntoItsOwnFolderAgainAndAgain(t *testing.T) {
	s := newSite(t)
	testkit.Check(os.CopyFS(s.path("tiny-smolvlm"), os.DirFS(testkit.Tiny())))
	checkpoint := s.list("tiny-smolvlm")
	for _, build := range [][]string{oldBuild, newBuild} {
		s.run(slices.Concat([]string{"build", "tiny-smolvlm", "-o", "tiny-smolvlm"}, build[2:])...)
		want := built(t, build)
		maps.Copy(want, checkpoint)
		s.wantOnly("tiny-smolvlm", want)
	}
}

func TestAnImatrixInTheOutputFolderOutlastsTheBuildThatReadsIt(t *testing.T) {
	s := newSite(t)
	s.run(oldBuild...)
	before := s.list("dist")["imatrix.gguf"]
	s.run(buildArgs("--imatrix dist/imatrix.gguf --recipe q4_0 --no-verify")...)
	if s.list("dist")["imatrix.gguf"] != before {
		t.Error("the input has changed")
	}
}
