//go:build linux && !race

package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"blvq/internal/testkit"
)

// The caps on each run. The race detector cannot start under them.
const (
	memoryCapKiB  = 1 << 20
	cpuCapSeconds = 10
	wallCap       = time.Minute
)

// An excess is an input past a limit. In command, FILE is its path, DIR its folder, which also holds the tiny
// checkpoint, and PHOTOS a folder of sound pictures.
type excess struct {
	file, content string
	// size, if set, extends the file with zeros that take no disk.
	size          int64
	command, want string
}

func excesses() map[string]excess {
	const (
		inspect, convert, unpack = "inspect FILE", "convert DIR -o out", "unpack FILE -o out"
		captions, merge, photo   = "imatrix DIR --captions FILE", "imatrix --merge FILE", "describe DIR --image FILE"
		recipe, budget           = "plan DIR --recipe FILE", "plan DIR --budget FILE"
		labels, baseline         = "build DIR --eval-images PHOTOS --labels FILE", "build DIR --baseline FILE --max-regression size=0"
		terabyte                 = 1 << 40
		tooDeep, exhausted       = "exceeded max depth", "limit of 128 MB allocated, 16 MB of stack"
		template                 = "chat_template.json"
	)
	deepJSON := `{"a":` + strings.Repeat("[", 10_001)
	ggufKey := binaryOf("GGUF", uint32(3), uint64(0), uint64(1), uint64(17), "general.alignment")
	ggufTensor := binaryOf("GGUF", uint32(3), uint64(1), uint64(0), uint64(1), "t")
	var entries strings.Builder
	for i := range 8193 {
		entries.WriteString(binaryOf(int32(4), fmt.Sprintf("%04d", i), int32(1), int32(1), float32(1)))
	}
	jinja := func(source string) string { return fmt.Sprintf(`{"chat_template": %q}`, source) }
	const wideWindow = "\x28\xb5\x2f\xfd\x00\x90\x09\x00\x00a" // a frame that asks for 256 MiB

	return map[string]excess{
		"GGUF tensors":    {"m.gguf", binaryOf("GGUF", uint32(3), uint64(terabyte), uint64(0)), 0, inspect, "tensors, and the limit is 65536"},
		"GGUF keys":       {"m.gguf", binaryOf("GGUF", uint32(3), uint64(0), uint64(terabyte)), 0, inspect, "keys, and the limit is 4096"},
		"GGUF array":      {"m.gguf", ggufKey + binaryOf(uint32(9), uint32(8), uint64(1<<30)), terabyte, inspect, "limit is 16777216"},
		"GGUF header":     {"m.gguf", ggufKey + binaryOf(uint32(8), uint64(1<<35)), terabyte, inspect, "limit of 100000000 bytes"},
		"GGUF alignment":  {"m.gguf", ggufKey + binaryOf(uint32(4), uint32(1<<31)), 0, inspect, "limit of 65536"},
		"GGUF dimensions": {"m.gguf", ggufTensor + binaryOf(uint32(5)), 0, inspect, "limit is 4"},
		"GGUF values":     {"m.gguf", ggufTensor + binaryOf(uint32(2), uint64(1<<32), uint64(1<<32)), 0, inspect, "limit of 1099511627776"},

		"safetensors header":  {"model.safetensors", binaryOf(uint64(1 << 35)), terabyte, convert, "max 100000000"},
		"safetensors nesting": {"model.safetensors", binaryOf(uint64(len(deepJSON)), deepJSON), 0, convert, tooDeep},
		"config size":         {"config.json", "{", terabyte, convert, "limit of 100 MB"},
		"config nesting":      {"config.json", deepJSON, 0, convert, tooDeep},
		"config layers":       {"config.json", `{"model_type": "llama", "num_hidden_layers": 9999999}`, 0, convert, "limit of 1024"},
		"tokenizer size":      {"tokenizer.json", "{", terabyte, convert, "limit of 100 MB"},

		"template size":      {template, jinja(strings.Repeat("a", 250_001)), 0, convert, "limit is 250000"},
		"template output":    {template, jinja("{{ 'a' * 2000000 }}"), 0, convert, "limit is 1000000"},
		"template range":     {template, jinja("{{ range(10000000000) | length }}"), 0, convert, exhausted},
		"template loops":     {template, jinja(strings.Repeat("{% for c in 'abcdefghij' %}", 12) + strings.Repeat("{% endfor %}", 12)), 0, convert, exhausted},
		"template recursion": {template, jinja("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), 0, convert, exhausted},
		"template nesting":   {template, jinja("{{ " + strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000) + " }}"), 0, convert, exhausted},
		"template doubling":  {template, jinja("{% set s = 'a' %}" + strings.Repeat("{% set s = s ~ s %}", 50)), 0, convert, exhausted},
		"template cycle":     {template, jinja("{% set n = namespace() %}{% set n.n = n %}{{ n | tojson }}"), 0, convert, "circular reference"},
		"template repeat":    {template, jinja("{{ 'a' * 1000000000000 }}"), 0, convert, "allocation limit"},

		"imatrix size":    {"i.dat", "", terabyte, merge, "limit of 250 MB"},
		"imatrix entries": {"i.dat", binaryOf(int32(8193)) + entries.String(), 0, merge, "limit of 8192"},

		"captions size":     {"c.txt", "", terabyte, captions, "limit of 500 MB"},
		"captions unpacked": {"c.txt.zst", strings.Repeat(packed(strings.Repeat("a", 1<<20)), 10_000), 0, captions, "limit of 500 MB"},
		"captions window":   {"c.txt.zst", wideWindow, 0, captions, "limit of 128 MiB"},
		"captions values":   {"c.json.zst", packed("[") + strings.Repeat(packed(strings.Repeat("{},", 1<<20)), 10), 0, captions, "limit of 20000000"},
		"captions columns":  {"c.csv", "caption" + strings.Repeat(",a", 1<<14), 0, captions, "limit is 16384"},
		"captions nesting":  {"c.json", deepJSON, 0, captions, tooDeep},
		"labels size":       {"l.json", "", terabyte, labels, "limit of 100 MB"},
		"labels nesting":    {"l.json", deepJSON, 0, labels, tooDeep},

		"recipe size":    {"r.toml", "", terabyte, recipe, "limit of 250 kB"},
		"recipe nesting": {"r.toml", "a = " + strings.Repeat("{a = ", 40_000), 0, recipe, "limit of 8 levels"},
		"budget dots":    {"b.toml", strings.Repeat("a.", 100_000) + "a = 1", 0, budget, "limit of 8 levels"},
		"budget key":     {"b.toml", "[" + strings.Repeat("a", 200_000) + "]", 0, budget, "limit of 128 bytes"},

		"manifest size":    {"manifest.json", "", terabyte, "inspect DIR", "limit of 100 MB"},
		"manifest nesting": {"manifest.json", deepJSON, 0, "inspect DIR", tooDeep},
		"report size":      {"r.json", "", terabyte, baseline, "limit of 100 MB"},
		"report nesting":   {"r.json", deepJSON, 0, baseline, tooDeep},

		"image size":   {"p.png", "", terabyte, photo, "limit of 500 MB"},
		"image pixels": {"p.png", pngHeader(60_000, 60_000), 0, photo, "limit of 256 megapixels"},
		"image side":   {"p.png", pngHeader(200_000_000, 1), 0, photo, "limit of 65535 on a side"},

		"bundle window": {"b.tar.zst", wideWindow, 0, unpack, "limit of 128 MiB"},
		"bundle index":  {"b.tar.zst", bundleOf(strings.Repeat(" ", 5<<20), ""), 0, unpack, "limit of 4194304"},
		"bundle unpacked": {"b.tar.zst", bundleOf(`{"blvq_bundle": 1}`,
			`{"blvq_manifest": 1, "files": [{"name": "m.gguf", "role": "model", "bytes": 1000000000000}]}`), 0, unpack, "may have 68719476736"},
	}
}

func TestInputPastALimitIsRefusedWithinCapsOnMemoryAndTime(t *testing.T) {
	crash := regexp.MustCompile(`panic|fatal error|goroutine `)
	photos := testkit.Path("internal", "imaging", "testdata")
	for name, e := range excesses() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testkit.Copy(t, testkit.Tiny())
			path := filepath.Join(dir, e.file)
			testkit.Check(os.WriteFile(path, []byte(e.content), 0o666))
			testkit.Check(os.Truncate(path, max(e.size, int64(len(e.content)))))
			args := strings.Fields(e.command)
			for i := range args {
				args[i] = strings.NewReplacer("FILE", path, "DIR", dir, "PHOTOS", photos).Replace(args[i])
			}
			wantCode := exitNoVerdict
			if args[0] == "unpack" {
				wantCode = exitMustNotShip
			}
			// Go's own fatal errors exit with 2 as well, so the text has to tell them from a refusal.
			code, output := runCapped(t, args)
			if code != wantCode || !strings.Contains(output, e.file) || !strings.Contains(output, e.want) || crash.MatchString(output) {
				t.Errorf("exit %d, want a refusal of %s that says %q:\n%.1000s", code, e.file, e.want, output)
			}
		})
	}
}

// runCapped limits the data segment, since a limit on address space would count mapped files and Go's reservations.
func runCapped(t *testing.T, args []string) (code int, output string) {
	ctx, cancel := context.WithTimeout(t.Context(), wallCap)
	defer cancel()
	script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec blvq "$@" --quiet`, memoryCapKiB, cpuCapSeconds)
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	command.Dir = t.TempDir()
	// Each thread's stack counts as data, so their number must not depend on the machine.
	command.Env = append(os.Environ(), "BLVQ_CACHE="+t.TempDir(), "HF_HUB_OFFLINE=1", "GOMAXPROCS=2")
	text, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return command.ProcessState.ExitCode(), string(text)
}

func binaryOf(values ...any) string {
	var data []byte
	for _, value := range values {
		if text, ok := value.(string); ok {
			value = []byte(text)
		}
		data = testkit.Must(binary.Append(data, binary.LittleEndian, value))
	}
	return string(data)
}

func packed(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func pngHeader(width, height uint32) string {
	order := binary.BigEndian
	chunk := append(order.AppendUint32(order.AppendUint32([]byte("IHDR"), width), height), 8, 2, 0, 0, 0)
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(order.AppendUint32(chunk, crc32.ChecksumIEEE(chunk)))
}

func bundleOf(index, manifest string) string {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, member := range [][2]string{{"bundle.json", index}, {"manifest.json", manifest}} {
		testkit.Check(w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		testkit.Must(w.Write([]byte(member[1])))
	}
	testkit.Check(w.Close())
	return packed(stream.String())
}
