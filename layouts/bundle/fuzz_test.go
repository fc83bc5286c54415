package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"blvq/internal/testkit"
	"blvq/layouts/manifest"
)

// FuzzBundle works below zstd, whose checks would stop nearly any change. tar's sizes and checksums stop many more, so
// an input that has an index is instead the content of the members, and is given sound framing.
func FuzzBundle(f *testing.F) {
	for _, stream := range badStreams() {
		f.Add(stream, "", "")
	}
	for _, name := range []string{"bundle.tar.zst", "update.tar.zst"} {
		f.Add(decompressed(testkit.Must(os.ReadFile(storedPath(name)))), "", "")
	}
	base, _ := storedBuilds()
	old := base.content["m.gguf"]
	listing := func(content []byte) string {
		return asJSON(manifest.Manifest{Version: manifest.Version, Files: []manifest.File{manifest.Describe(manifest.RoleModel, "m.gguf", content)}})
	}
	update := index{Version, map[string]patch{"m.gguf": {base.Manifest.Files[0], []piece{{New: 1, Kept: 4, At: 2}, {New: 2}}}}}
	f.Add([]byte("abc"), asJSON(index{Version: Version}), listing([]byte("abc")))
	f.Add([]byte("abc"), asJSON(update), listing([]byte("a"+string(old[2:6])+"bc")))

	f.Fuzz(func(t *testing.T, stream []byte, indexJSON, manifestJSON string) {
		if indexJSON != "" {
			var x index
			_ = json.Unmarshal([]byte(indexJSON), &x) // a bad one is for the reader to refuse
			stream = tarOf(entry{name: indexName, content: indexJSON},
				entry{name: x.memberName(manifest.FileName), content: manifestJSON}, entry{name: x.memberName("m.gguf"), content: string(stream)})
		}
		var r *Reader
		var err error
		testkit.WantProportionate(t, len(stream), 200, func() { r, err = newReader(bytes.NewReader(stream)) })
		if err != nil {
			return
		}
		files, err := extracted(r, base)
		if err != nil && !errors.Is(err, ErrDamaged) && !r.IsUpdate() {
			t.Errorf("the error does not say that the bundle is damaged: %v", err)
		}
		for _, want := range r.Manifest.Files {
			got := manifest.Describe(want.Role, want.Name, files[want.Name])
			if filepath.Dir(filepath.Join("out", want.Name)) != "out" || got.Bytes > want.Bytes || err == nil && got != want {
				t.Errorf("wrote %+v for %+v", got, want)
			}
		}
	})
}

func asJSON(value any) string { return string(testkit.Must(json.Marshal(value))) }
