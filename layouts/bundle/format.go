// Package bundle puts a build into one compressed file, whole or as an update to an earlier build, and takes it out.
//
// A bundle is a tar archive in a zstd stream. Its members are regular files, in this order:
//
//	whole               update
//	bundle.json         bundle.json                   the index
//	manifest.json       update/manifest.json          lists the rest, with sizes and digests
//	NAME                update/NAME                   each file, in the manifest's order,
//	                    update/NAME.changes           or only its new bytes, if the index has a patch for it
//
// An update has its own folder so that tar, run on one by mistake, does not damage the build that it is for.
package bundle

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"blvq/layouts/manifest"
)

// Version is the version of the format.
const Version = 1

const (
	indexName     = "bundle.json"
	updateFolder  = "update/"
	changesSuffix = ".changes"
)

// Limits, far above any build for a phone.
const (
	maxJSONBytes = 4 << 20
	maxFiles     = 64
	maxBytes     = 64 << 30 // of all files, unpacked
	maxWindow    = 128 << 20
	// maxFraming bounds the tar headers before a member, and the zeros after the last.
	maxFraming = 64 << 10
)

// ErrDamaged is wrapped by every error about a bundle or a build that is not what its own records say.
var ErrDamaged = errors.New("damaged")

// errPastLimit tells a bundle that is too large from a file that is none.
var errPastLimit = errors.New("past the limit")

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

type index struct {
	Version int `json:"blvq_bundle"`
	// Patches is keyed by the name of the file that each makes. Only an update has any.
	Patches map[string]patch `json:"patches,omitempty"`
}

func (x index) isUpdate() bool { return len(x.Patches) > 0 }

func (x index) memberName(file string) string {
	if _, isPatched := x.Patches[file]; isPatched {
		file += changesSuffix
	}
	if x.isUpdate() {
		return updateFolder + file
	}
	return file
}

// pieces says how a file is put together. One that has no patch is all new.
func (x index) pieces(f manifest.File) []piece {
	if p, isPatched := x.Patches[f.Name]; isPatched {
		return p.Pieces
	}
	return []piece{{New: f.Bytes}}
}

func (x index) memberBytes(f manifest.File) (bytes int64) {
	for _, p := range x.pieces(f) {
		bytes += p.New
	}
	return bytes
}

// check makes sure that following the index writes exactly the manifest's sizes, and that these are within the limits.
func (x index) check(m *manifest.Manifest) error {
	if _, found := m.Find(manifest.RoleModel); !found {
		return errors.New("the manifest lists no model")
	}
	if len(m.Files) > maxFiles {
		return fmt.Errorf("the manifest lists %d files, and the limit is %d", len(m.Files), maxFiles)
	}
	left := int64(maxBytes)
	for _, f := range m.Files {
		if f.Bytes < 0 || f.Bytes > left {
			return fmt.Errorf("%s has %d bytes, and all files together may have %d", f.Name, f.Bytes, int64(maxBytes))
		}
		// A name like .profile or Makefile could get a file run that was only meant to be stored.
		if !slices.Contains([]string{".gguf", ".json", ".txt"}, path.Ext(f.Name)) || strings.EqualFold(f.Name, indexName) {
			return fmt.Errorf("the manifest lists %q, which a bundle may not hold", f.Name)
		}
		left -= f.Bytes
	}
	for name, p := range x.Patches {
		i := slices.Index(m.Names(), name)
		if i < 0 {
			return fmt.Errorf("there is a patch for %q, which the manifest does not list", name)
		}
		if !p.makes(m.Files[i].Bytes) {
			return fmt.Errorf("the patch for %s does not fit its size, or its base's", name)
		}
	}
	return nil
}
