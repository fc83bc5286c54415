package main

import (
	"bytes"
	"encoding/json"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"blvq"
	"blvq/internal/testkit"
	"blvq/layouts/gguf"
	"blvq/layouts/manifest"
)

// controls would clear a terminal, set its title and reverse what follows.
const controls = "\x1b[2J\x1b]0;x\a\u009b1m\r\b\x7f\u202e\u2066\U0010ffff"

func wantOnlyText(t *testing.T, what, output string) {
	t.Helper()
	if output == "" || !utf8.ValidString(output) || strings.ContainsAny(output, "\x1b\a\u009b\r\b\x7f\u202e\u2066\U0010ffff") {
		t.Errorf("%s is %+q", what, output)
	}
}

func TestInspectShowsAFilesTextAsText(t *testing.T) {
	const name = controls + "\nforged"
	m := &gguf.Model{
		Metadata: gguf.Metadata{{Key: name, Value: name}, {Key: "list", Value: []string{name + "\xff"}}, {Key: "nan", Value: math.NaN()}},
		Tensors:  []*gguf.Tensor{gguf.NewF32(name, []float32{1}, 1)},
	}
	var file, text, encoded, failure bytes.Buffer
	testkit.Check(m.Write(t.Context(), &file))
	path := testkit.WriteFile(t, "m.gguf", file.String())

	run(t.Context(), []string{"inspect", path, "--tensors"}, &text, &text)
	if wantOnlyText(t, "the listing", text.String()); strings.Count(text.String(), `\nforged`) != 2 {
		t.Errorf("the key and the tensor are not on a line each:\n%s", &text)
	}
	run(t.Context(), []string{"inspect", path, "--json"}, &encoded, &encoded)
	wantOnlyText(t, "the JSON", encoded.String())
	var decoded struct{ Result inspection }
	if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded.Result.Files[0].Metadata[name] != name {
		t.Errorf("the JSON has lost the text (%v):\n%s", err, &encoded)
	}
	run(t.Context(), []string{"inspect", path + name}, &failure, &failure)
	wantOnlyText(t, "the error", failure.String())
}

func TestProgressShowsNamesAsText(t *testing.T) {
	var log bytes.Buffer
	report := (&console{stderr: &log}).progress()
	report.Step(controls+"\nforged", 1)
	report.Notef("%s", controls)
	if wantOnlyText(t, "the log", log.String()); strings.Count(log.String(), "\n") != 2 {
		t.Errorf("a step and a note took these lines:\n%s", &log)
	}
}

func TestDescribeShowsAModelsWordsAsText(t *testing.T) {
	dir := testkit.Copy(t, testkit.Tiny())
	// Byte-level BPE spells the escape byte as U+011B. A picture needs the tokens with < or a newline, Ċ, as they are.
	testkit.EditJSON(dir, "tokenizer.json", func(file testkit.Object) {
		escaped := map[string]any{}
		for token, id := range file.At("model").At("vocab") {
			if utf8.RuneCountInString(token) > 1 && !strings.ContainsAny(token, "<Ċ") {
				token = "\u011b" + token
			}
			escaped[token] = id
		}
		file.At("model")["vocab"] = escaped
	})
	var out, log bytes.Buffer
	run(t.Context(), []string{"describe", dir, "--image", testkit.Path("internal", "imaging", "testdata", "rotated.png"), "--max-tokens", "8"}, &out, &log)
	if wantOnlyText(t, "the description", out.String()); !strings.Contains(out.String(), `\x1b`) {
		t.Errorf("the model wrote no escape: %s%s", &out, &log)
	}
}

func TestThePrintedCommandGivesAShellOnlyWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		testkit.Missing(t, "sh")
	}
	const words = "it's \"$(echo a)\" `echo b`; echo c\n* ~ $HOME \\"
	result := &blvq.Result{Dir: "out", Manifest: &manifest.Manifest{
		Files: []manifest.File{{Name: words, Role: manifest.RoleModel}, {Name: "plain.gguf", Role: manifest.RoleMMProj}},
	}}
	var out bytes.Buffer
	testkit.Check(printResult(&console{stdout: &out}, result, words+"\x1b"))
	listing, arguments, _ := strings.Cut(out.String(), "\n\nRun it with:\n  llama-mtmd-cli")
	got, _ := testkit.Run(t, "sh", "-c", "printf '%s|' "+arguments)
	want := []string{"-m", filepath.Join("out", words), "--mmproj", filepath.Join("out", "plain.gguf"), "--image", "photo.jpg", "-p", words + `\x1b`, "--temp", "0", ""}
	if got != strings.Join(want, "|") || strings.Count(listing, "\n") != 1 {
		t.Errorf("the shell read %q from:\n%s", got, &out)
	}
}
