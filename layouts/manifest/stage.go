package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"

	"blvq/internal/atomicfile"
)

// RejectedDir is where, below the output folder, a build goes that must not replace the one there.
const RejectedDir = "rejected"

// A Stage is a build on its way into a folder, which it holds locked until Close.
type Stage struct {
	Manifest Manifest

	dir     string
	inputs  []string
	lock    *flock.Flock
	created bool
}

// NewStage prepares to write files of the given names to dir. It refuses at once if that would overwrite a file that
// blvq did not write, or remove one of the inputs.
func NewStage(dir string, names, inputs []string) (*Stage, error) {
	s := &Stage{Manifest: Manifest{Version: Version, Runtime: TargetRuntime}, dir: dir, inputs: inputs, created: !exists(dir)}
	var err error
	if s.lock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	// A rejected build may have been cut off too. Whatever is wrong there matters only to the next one rejected.
	_, _ = Open(filepath.Join(dir, RejectedDir))
	err = errors.Join(finish(dir), os.RemoveAll(s.Dir()))
	if err == nil {
		err = errors.Join(checkReplaceable(dir, names, inputs), os.Mkdir(s.Dir(), 0o777))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func checkReplaceable(dir string, names, inputs []string) error {
	old, err := readOrEmpty(dir)
	if err != nil {
		return fmt.Errorf("%w: choose another output folder", err)
	}
	for _, name := range names {
		if path := filepath.Join(dir, name); exists(path) && !old.lists(name) {
			return fmt.Errorf("%s is not part of a blvq build, and will not be overwritten: move it, or choose another output folder", path)
		}
	}
	for _, f := range old.Files {
		path := filepath.Join(dir, f.Name)
		for _, input := range inputs {
			if atomicfile.Same(input, path) {
				return fmt.Errorf("%s belongs to the build in %s, which the new one would replace: choose another output folder", input, dir)
			}
		}
		// A name in the manifest does not show that the file is still the one that blvq wrote.
		if digest, err := HashFile(path); exists(path) && digest != f.SHA256 {
			return errors.Join(fmt.Errorf("%s has changed since it was built, and will not be replaced: move or delete it, or choose another output folder", path), err)
		}
	}
	return nil
}

// Dir is where the files are until they are committed.
func (s *Stage) Dir() string { return filepath.Join(s.dir, stagingDir) }

// CheckSpace refuses files of that size in all, if the system says that they will not fit beside the old build.
func (s *Stage) CheckSpace(bytes int64) error {
	if free, known := freeBytes(s.Dir()); known && free < uint64(bytes) {
		return fmt.Errorf("%s needs %s, and its disk has %s free", s.dir, humanize.Bytes(uint64(bytes)), humanize.Bytes(free))
	}
	return nil
}

// Add writes a file and lists it in the manifest.
func (s *Stage) Add(role, name string, write func(io.Writer) error) error {
	digest := NewDigest()
	err := atomicfile.Write(filepath.Join(s.Dir(), name), func(w io.Writer) error { return write(io.MultiWriter(w, digest)) })
	s.Manifest.Files = append(s.Manifest.Files, digest.File(role, name))
	return err
}

// Commit makes the staged build the folder's own.
func (s *Stage) Commit() error { return s.commitTo(s.dir) }

// Reject puts the staged build in the folder's RejectedDir, and returns that path.
func (s *Stage) Reject() (string, error) {
	target, err := NewStage(filepath.Join(s.dir, RejectedDir), nil, s.inputs)
	if err != nil {
		return "", err
	}
	return target.dir, errors.Join(s.commitTo(target.dir), target.Close())
}

func (s *Stage) commitTo(dir string) error {
	if err := checkReplaceable(dir, s.Manifest.Names(), nil); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(s.Dir(), FileName), s.Manifest.Write); err != nil {
		return err
	}
	flush(s.Dir())
	if err := os.Rename(s.Dir(), filepath.Join(dir, committedDir)); err != nil {
		return err
	}
	flush(filepath.Join(dir, workDir))
	return finish(dir)
}

// Close discards whatever was not committed, and unlocks the folder.
func (s *Stage) Close() error {
	err := os.RemoveAll(s.Dir())
	if entries, _ := os.ReadDir(s.dir); s.created && len(entries) == 1 && !exists(filepath.Join(s.dir, committedDir)) {
		return errors.Join(err, unlockAndRemove(s.dir, s.lock))
	}
	return errors.Join(err, s.lock.Unlock())
}
