// Package manifest keeps a build folder's record, and replaces a folder's build as a whole or not at all.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"blvq/internal/bounded"
)

// FileName is the manifest's name in a build folder.
const FileName = "manifest.json"

// LicenseName is the name of the model's licence there. Plain LICENSE would often be taken by a file of the user's.
const LicenseName = "model-license.txt"

// Version is the version of the format.
const Version = 1

// TargetRuntime is the llama.cpp build whose behaviour blvq follows. Later ones run the files too.
const TargetRuntime = "llama.cpp b9222"

// A Manifest says what a build was made from, and what it consists of.
type Manifest struct {
	Version int    `json:"blvq_manifest"`
	Tool    string `json:"tool"`
	Runtime string `json:"runtime"`
	PairID  string `json:"pair_id"`
	Source  Source `json:"source"`
	// Converter is the plugin that read the source, as NAME@sha256:DIGEST. A Method that is a plugin has that form too.
	Converter string `json:"converter,omitempty"`
	// Recipe is the recipe with all overrides applied.
	Recipe      json.RawMessage `json:"recipe"`
	Method      string          `json:"method,omitempty"`
	Calibration *Calibration    `json:"calibration,omitempty"`
	Files       []File          `json:"files"`
}

// Calibration is the data behind a build's importance matrix.
type Calibration struct {
	Datasets []string `json:"datasets"`
	Prompt   string   `json:"prompt,omitempty"`
	// Samples holds a digest of each caption and photo.
	Samples []string `json:"samples,omitempty"`
}

// The roles of a build's files.
const (
	RoleModel   = "model"
	RoleMMProj  = "mmproj"
	RoleImatrix = "imatrix"
	RoleRecipe  = "recipe"
	RoleReport  = "report"
	RoleLicense = "license"
)

// A File is one file in the folder.
type File struct {
	Name   string `json:"name"`
	Role   string `json:"role"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// IsWeights reports whether the file is one of the pair.
func (f File) IsWeights() bool { return f.Role == RoleModel || f.Role == RoleMMProj }

// Find returns the first file of a role.
func (m *Manifest) Find(role string) (_ File, found bool) {
	if i := slices.IndexFunc(m.Files, func(f File) bool { return f.Role == role }); i >= 0 {
		return m.Files[i], true
	}
	return File{}, false
}

// Path returns where in dir the first file of a role is, or "" if there is none.
func (m *Manifest) Path(dir, role string) string {
	if f, found := m.Find(role); found {
		return filepath.Join(dir, f.Name)
	}
	return ""
}

// Names lists the files' names.
func (m *Manifest) Names() (names []string) {
	for _, f := range m.Files {
		names = append(names, f.Name)
	}
	return names
}

// Write writes the manifest as it is stored.
func (m *Manifest) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(m)
}

func (m *Manifest) lists(name string) bool {
	return slices.ContainsFunc(m.Files, func(f File) bool { return f.Name == name })
}

// Open reads a folder's manifest, having finished any replacement that a crash interrupted.
// If there is none, the error wraps fs.ErrNotExist.
func Open(dir string) (*Manifest, error) {
	if exists(filepath.Join(dir, committedDir)) {
		lock := folderLock(dir)
		if err := lock.Lock(); err != nil {
			return nil, err
		}
		if err := errors.Join(finish(dir), lock.Unlock()); err != nil {
			return nil, err
		}
	}
	return read(dir)
}

func read(dir string) (*Manifest, error) {
	path := filepath.Join(dir, FileName)
	data, err := bounded.ReadFile(path, bounded.MaxDocument)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a manifest that may come from anywhere; path is for messages. Every name in the result is that of a
// separate file directly in the build's folder, even where case does not count.
func Parse(path string, data []byte) (*Manifest, error) {
	m := &Manifest{}
	if err := json.Unmarshal(data, m); err != nil || m.Version == 0 {
		return nil, errors.Join(fmt.Errorf("%s is not a blvq manifest", path), err)
	}
	if m.Version != Version {
		return nil, fmt.Errorf("%s has version %d, and this blvq reads version %d", path, m.Version, Version)
	}
	taken := map[string]bool{FileName: true, workDir: true, RejectedDir: true}
	for _, f := range m.Files {
		if !filepath.IsLocal(f.Name) || f.Name != filepath.Base(f.Name) || f.Name == "." {
			return nil, fmt.Errorf("%s lists %q, which is not a file in its folder", path, f.Name)
		}
		folded := strings.ToLower(f.Name)
		if taken[folded] {
			return nil, fmt.Errorf("%s lists %q, a name that is already taken", path, f.Name)
		}
		taken[folded] = true
	}
	return m, nil
}

// readOrEmpty takes a folder without a manifest for one without a build.
func readOrEmpty(dir string) (*Manifest, error) {
	m, err := read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return &Manifest{}, nil
	}
	return m, err
}
