package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"blvq/internal/dataset"
	"blvq/internal/testkit"
)

// buildAs builds and packs from inputs in a user's home, all named by absolute paths, and returns what that writes.
func buildAs(t *testing.T, user, zone string) (s site, written []string) {
	s = newSite(t)
	home := func(name string) string { return s.path(filepath.Join(user, name)) }
	s = s.with("HOME="+home(""), "USER="+user, "LOGNAME="+user, "TZ="+zone)
	testkit.Check(os.CopyFS(home("model"), os.DirFS(testkit.Tiny())))
	s.write(user+"/model/LICENSE", "terms")
	s.write(user+"/captions.txt", "A door is ahead.\nA bench is on the left.\n")
	s.write(user+"/held-out.txt", "A pole is on the right.\n")
	s.write(user+"/recipe.toml", string(testkit.Must(os.ReadFile(testkit.Path("layouts", "recipes", "q8_0.toml")))))
	s.write(user+"/budget.toml", "version = 1\n[max]\nsize = \"1GB\"\n")
	for i := range 2 {
		s.write(fmt.Sprintf("%s/photos/%d.png", user, i), string(testkit.Must(dataset.DrawScene(dataset.Evaluation, 17+i).Image.PNG())))
	}
	s.run("build", home("model"), "-o", s.path("dist"), "--method", "nearest", "--recipe", home("recipe.toml"), "--budget", home("budget.toml"),
		"--captions", home("captions.txt"), "--eval-captions", home("held-out.txt"), "--images", home("photos"), "--max-images", "1",
		"--samples", "1", "--max-tokens", "2")
	s.run("pack", s.path("dist"), "--license", home("model/LICENSE"), "-o", s.path("dist/model.tar.zst"))
	return s, testkit.Must(filepath.Glob(s.path("dist/[^.]*")))
}

func TestABuildShowsNeitherWhoMadeItNorWhere(t *testing.T) {
	const user = "wilhelmina"
	s, written := buildAs(t, user, "Asia/Tokyo")
	if len(written) != 8 {
		t.Fatalf("the build and its bundle are %v", written)
	}
	for _, path := range written {
		content := testkit.Must(os.ReadFile(path))
		if filepath.Ext(path) == ".zst" {
			content = testkit.Must(zstd.DecodeTo(nil, content))
		}
		for _, private := range []string{user, filepath.Base(s.dir), testkit.Path()} {
			if at := bytes.Index(content, []byte(private)); at >= 0 {
				t.Errorf("%s holds %q", filepath.Base(path), content[max(0, at-60):at+len(private)])
			}
		}
	}
	other, _ := buildAs(t, "bo", "America/Lima")
	s.wantSame("another user's build", other.list("dist").ggufs(), s.list("dist").ggufs())
}
