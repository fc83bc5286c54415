//go:build unix

package temporary

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"blvq/internal/testkit"
)

func TestASweepTakesOnlyWhatIsAbandoned(t *testing.T) {
	foreign := testkit.WriteFile(t, ".blvq-notes.tmp", "mine")
	dir := filepath.Dir(foreign)
	t.Setenv("TMPDIR", dir)
	folder, removeFolder, errFolder := Dir()
	file, removeFile, errFile := File(dir, 0o600)
	testkit.Check(errors.Join(errFolder, errFile, file.Close(),
		os.MkdirAll(filepath.Join(dir, newName(), "inner"), 0o700), os.WriteFile(filepath.Join(dir, newName()), nil, 0o600)))

	want := func(paths ...string) {
		t.Helper()
		if left := testkit.Must(filepath.Glob(filepath.Join(dir, "*"))); !slices.Equal(left, slices.Sorted(slices.Values(paths))) {
			t.Errorf("the folder holds %v, want %v", left, paths)
		}
	}
	Sweep(dir)
	want(foreign, folder, file.Name())
	testkit.Check(errors.Join(removeFolder(), removeFile()))
	want(foreign)
}

func TestANewFileSurvivesTheSweepsOfOthers(t *testing.T) {
	dir := t.TempDir()
	var group errgroup.Group
	for range 4 {
		group.Go(func() (err error) {
			for i := 0; i < 300 && err == nil; i++ {
				file, remove, errFile := File(dir, 0o600)
				if errFile != nil {
					return errFile
				}
				_, err = os.Stat(file.Name())
				err = errors.Join(err, file.Close(), remove())
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}
