package manifest

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"blvq/internal/testkit"
)

// staged holds files whose content is the label.
func staged(dir, label string, names ...string) *Stage {
	s := testkit.Must(NewStage(dir, names, nil))
	for _, name := range names {
		testkit.Check(s.Add(RoleModel, name, func(w io.Writer) error {
			_, err := io.WriteString(w, label)
			return err
		}))
	}
	return s
}

func publish(dir, label string, names ...string) {
	s := staged(dir, label, names...)
	testkit.Check(s.Commit())
	testkit.Check(s.Close())
}

func wantBuild(t *testing.T, dir, label string, names ...string) {
	t.Helper()
	m := testkit.Must(Open(dir))
	var present []string
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(dir, "*.gguf"))) {
		present = append(present, filepath.Base(path))
		if content := string(testkit.Must(os.ReadFile(path))); content != label {
			t.Errorf("%s is from build %q, want %q", path, content, label)
		}
	}
	if !slices.Equal(present, names) || len(m.Files) != len(names) || m.Files[0].SHA256 != testkit.Must(HashFile(m.Path(dir, RoleModel))) {
		t.Errorf("the folder holds %v and its manifest %v, want %v", present, m.Files, names)
	}
}

func TestACrashBeforeTheCommitPointKeepsTheOldBuild(t *testing.T) {
	dir := t.TempDir()
	publish(dir, "old", "a.gguf", "b.gguf")
	testkit.Check(staged(dir, "lost", "b.gguf", "c.gguf").lock.Unlock())
	wantBuild(t, dir, "old", "a.gguf", "b.gguf")
	publish(dir, "new", "b.gguf")
	wantBuild(t, dir, "new", "b.gguf")
}

// cutOff leaves dir as a crash does that comes so many moves after the commit point. It returns the moves left.
func cutOff(t *testing.T, dir string, done int, names ...string) (left int) {
	elsewhere := t.TempDir()
	publish(elsewhere, "new", names...)
	testkit.Check(os.RemoveAll(filepath.Join(elsewhere, workDir)))
	testkit.Check(os.Rename(elsewhere, filepath.Join(dir, committedDir)))
	moves := testkit.Must(remainingMoves(dir))
	for _, m := range moves[:done] {
		testkit.Check(m.do())
	}
	return len(moves) - done
}

func TestACrashAtAnyStepOfTheSwapMixesNothingAndIsCompleted(t *testing.T) {
	for done, left := 0, 1; left > 0; done++ {
		dir := t.TempDir()
		publish(dir, "old", "a.gguf", "b.gguf", "c.gguf", "d.gguf")
		testkit.Check(os.Remove(filepath.Join(dir, "c.gguf")))
		left = cutOff(t, dir, done, "b.gguf", "c.gguf", "d.gguf")

		labels := map[string]int{}
		for _, path := range testkit.Must(filepath.Glob(filepath.Join(dir, "*.gguf"))) {
			labels[string(testkit.Must(os.ReadFile(path)))]++
		}
		if len(labels) > 1 || exists(filepath.Join(dir, FileName)) && labels["old"]+labels["new"] != 3 {
			t.Errorf("after %d moves, the folder shows %v", done, labels)
		}
		wantBuild(t, dir, "new", "b.gguf", "c.gguf", "d.gguf")
	}
}

func TestAFileThatComesAfterACrashIsKept(t *testing.T) {
	dir := t.TempDir()
	publish(dir, "old", "a.gguf")
	cutOff(t, dir, 2, "a.gguf")
	mine := filepath.Join(dir, "a.gguf")
	testkit.Check(os.WriteFile(mine, []byte("mine"), 0o666))
	_, err := Open(dir)
	testkit.WantError(t, err, "a.gguf is in the way")
	testkit.Check(os.Rename(mine, mine+".kept"))
	wantBuild(t, dir, "new", "a.gguf")
}

func TestAFileThatChangesDuringABuildIsKept(t *testing.T) {
	dir := t.TempDir()
	publish(dir, "old", "a.gguf")
	s := staged(dir, "new", "b.gguf")
	testkit.Check(os.WriteFile(filepath.Join(dir, "a.gguf"), []byte("own"), 0o666))
	testkit.WantError(t, s.Commit(), "a.gguf has changed")
	testkit.Check(s.Close())
}

func TestARejectedBuildReplacesNoInputAndItsSwapIsCompleted(t *testing.T) {
	dir := t.TempDir()
	rejected := filepath.Join(dir, RejectedDir)
	publish(rejected, "old", "a.gguf")
	cutOff(t, rejected, 1, "b.gguf")
	s := testkit.Must(NewStage(dir, nil, []string{filepath.Join(rejected, "b.gguf")}))
	if exists(filepath.Join(rejected, committedDir)) {
		t.Error("the swap is still half done")
	}
	_, err := s.Reject()
	testkit.WantError(t, err, "would replace")
	testkit.Check(s.Close())
	wantBuild(t, rejected, "new", "b.gguf")
}

func TestBuildsThatGiveUpANewFolderNeverLetTwoIn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "dist")
	var inside, admitted atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 500 {
				s, err := NewStage(dir, nil, nil)
				if err != nil {
					continue
				}
				admitted.Add(1)
				s.created = true // so that each one tries to remove the folder
				holders := inside.Add(1)
				runtime.Gosched()
				if holders > 1 || !exists(s.Dir()) {
					t.Error("two builds hold the folder")
				}
				inside.Add(-1)
				testkit.Check(s.Close())
			}
		})
	}
	if group.Wait(); admitted.Load() == 0 {
		t.Error("no build got the folder")
	}
}

func TestABuildThatCannotFitIsRefused(t *testing.T) {
	s := staged(t.TempDir(), "")
	testkit.Check(s.CheckSpace(1))
	testkit.WantError(t, s.CheckSpace(1e18), "needs 1.0 EB")
	testkit.Check(s.Close())
}

func TestOtherFilesAndOtherWritersAreRespected(t *testing.T) {
	dir := filepath.Dir(testkit.WriteFile(t, "mine.txt", "mine"))
	_, err := NewStage(dir, []string{"mine.txt"}, nil)
	testkit.WantError(t, err, "will not be overwritten")

	first := staged(dir, "first", "a.gguf")
	_, err = NewStage(dir, nil, nil)
	testkit.WantError(t, err, "another blvq")
	testkit.Check(first.Commit())
	testkit.Check(first.Close())
	if string(testkit.Must(os.ReadFile(filepath.Join(dir, "mine.txt")))) != "mine" {
		t.Error("the user's file changed")
	}

	for content, phrase := range map[string]string{
		`{"name": "a web app"}`: "not a blvq manifest", `{"blvq_manifest": 9}`: "version 9",
		`{"blvq_manifest": 1, "files": [{"name": "../x"}]}`:             "not a file in its folder",
		`{"blvq_manifest": 1, "files": [{"name": "."}]}`:                "not a file in its folder",
		`{"blvq_manifest": 1, "files": [{"name": ".blvq"}]}`:            "already taken",
		`{"blvq_manifest": 1, "files": [{"name": "a"}, {"name": "A"}]}`: "already taken",
	} {
		_, err = NewStage(filepath.Dir(testkit.WriteFile(t, FileName, content)), nil, nil)
		testkit.WantError(t, err, phrase)
	}
}
