package blvq

import (
	"io"
	"os"
	"path/filepath"
	"regexp"

	"blvq/internal/bounded"
	"blvq/layouts/manifest"
)

var licenseName = regexp.MustCompile(`(?i)^licen[cs]e(\.txt|\.md)?$`)

// findLicense returns the path of the licence in the first of the folders that has one, or "".
func findLicense(dirs ...string) (string, error) {
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			if licenseName.MatchString(entry.Name()) && !entry.IsDir() {
				return filepath.Join(dir, entry.Name()), nil
			}
		}
	}
	return "", nil
}

// addLicense copies the source's licence, if it has one, into the build.
func (out *output) addLicense() error {
	if out.source.license == "" {
		return nil
	}
	return out.Add(manifest.RoleLicense, manifest.LicenseName, func(w io.Writer) error {
		text, err := bounded.ReadFile(out.source.license, bounded.MaxDocument)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}
