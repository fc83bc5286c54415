package bundle

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"blvq/internal/testkit"
	"blvq/layouts/manifest"
)

type entry struct{ name, content, link string }

func tarOf(entries ...entry) []byte {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Size: int64(len(e.content)), Linkname: e.link}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		testkit.Check(w.WriteHeader(header))
		testkit.Must(io.WriteString(w, e.content))
	}
	testkit.Check(w.Close())
	return stream.Bytes()
}

// badStreams maps what each error must say to a tar stream that causes it.
func badStreams() map[string][]byte {
	digest := manifest.Describe("", "", []byte("abc")).SHA256
	listing := func(name string, size int64) entry {
		return entry{name: manifest.FileName,
			content: fmt.Sprintf(`{"blvq_manifest": 1, "files": [{"name": %q, "role": "model", "bytes": %d, "sha256": %q}]}`, name, size, digest)}
	}
	whole, listed, file := entry{name: indexName, content: `{"blvq_bundle": 1}`}, listing("m.gguf", 3), entry{name: "m.gguf", content: "abc"}
	update := func(name, piece string) []byte {
		x := fmt.Sprintf(`{"blvq_bundle": 1, "patches": {%q: {"base": {"bytes": 10}, "pieces": [%s]}}}`, name, piece)
		return tarOf(entry{name: indexName, content: x}, entry{name: updateFolder + listed.name, content: listed.content})
	}
	const huge = "9223372036854775807"
	return map[string][]byte{
		"does not start as":           tarOf(file),
		"has version 2":               tarOf(entry{name: indexName, content: `{"patches": 7, "blvq_bundle": 2}`}),
		"lists no model":              tarOf(whole, entry{name: manifest.FileName, content: `{"blvq_manifest": 1}`}),
		`"../m.gguf", which is not`:   tarOf(whole, listing("../m.gguf", 3)),
		`"/m.gguf", which is not`:     tarOf(whole, listing("/m.gguf", 3)),
		"already taken":               tarOf(whole, listing("Manifest.json", 3)),
		"may not hold":                tarOf(whole, listing(".profile", 3)),
		"has -1 bytes":                tarOf(whole, listing("m.gguf", -1)),
		"all files together may have": tarOf(whole, listing("m.gguf", maxBytes+1)),
		"ends too soon":               tarOf(whole, listed),
		`"../m.gguf" in place of`:     tarOf(whole, listed, entry{name: "../m.gguf", content: "abc"}),
		"not a regular file":          tarOf(whole, listed, entry{name: "m.gguf", link: "../m.gguf"}),
		"has 4 bytes, where 3":        tarOf(whole, listed, entry{name: "m.gguf", content: "abcd"}),
		"does not have the SHA-256":   tarOf(whole, listed, entry{name: "m.gguf", content: "abd"}),
		`holds "extra"`:               tarOf(whole, listed, file, entry{name: "extra"}),
		`a patch for "other"`:         update("other", `{"new": 3}`),
		"does not fit":                update("m.gguf", `{"kept": 3, "at": 8}`),
		"does not fit its size":       update("m.gguf", `{"new": `+huge+`, "kept": `+huge+`}, {"new": 5}`),
		"or its base's":               update("m.gguf", `{"new": 4, "kept": -1}`),
	}
}

func readAll(stream io.Reader) error {
	r, err := newReader(stream)
	if err == nil {
		_, err = extracted(r, nil)
	}
	return err
}

func TestBadBundlesAreRefused(t *testing.T) {
	for phrase, stream := range badStreams() {
		testkit.WantError(t, readAll(bytes.NewReader(stream)), phrase)
	}
	long := tarOf(entry{name: indexName, content: `{"blvq_bundle": 1}`}, entry{name: manifest.FileName, content: strings.Repeat(" ", maxJSONBytes+1)})
	testkit.WantError(t, readAll(bytes.NewReader(long)), "past the limit")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAnEndlessStreamIsNotReadToItsEnd(t *testing.T) {
	sound := decompressed(testkit.Must(os.ReadFile(storedPath("bundle.tar.zst"))))
	testkit.WantError(t, readAll(io.MultiReader(bytes.NewReader(sound), zeros{})), "goes on after")
}
