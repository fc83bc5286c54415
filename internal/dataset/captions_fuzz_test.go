package dataset

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"blvq/internal/testkit"
)

func FuzzCaptions(f *testing.F) {
	formats := []string{".txt", ".json", ".jsonl", ".csv", ".tsv"}
	for _, seed := range []struct{ format, column, content string }{
		{".txt", "", "```text\nA door.\r\n\n[CAUTION] Stairs.\n```"},
		{".txt", "", "a.jpg#0\tA door.\nb.jpg#0\tStairs."},
		{".txt", "", testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("image\tcaption\na.jpg\tCafé"))},
		{".csv", "", "Title\nid;caption;is_rejected\n1;\"a \"\"b\"\"\";no\n"},
		{".csv", "mine", "\ufefffile_name,mine\na.jpg,\"['a', 'b']\"\n"},
		{".tsv", "", "video\tBLV description\ttext\na.mp4\ta\tb\n"},
		{".json", "", `{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": "1", "caption": "a"}]}`},
		{".json", "", `{"a.jpg": {"messages": [{"role": "assistant", "content": [{"text": "a"}, {"image_url": {"url": "b.png"}}]}]}, "b.jpg": "b"}`},
		{".json", "", `{"data": [{"captions": ["a", null], "frames": ["a.jpg", {"path": "b\\c.png"}]}, "b", null]}`},
		{".jsonl", "", "{\"conversations\": [{\"from\": \"gpt\", \"value\": \"a\"}]}\n{\"conversations\": \"b\"}"},
	} {
		f.Add([]byte(seed.content), uint8(slices.Index(formats, seed.format)), seed.column)
	}
	f.Fuzz(func(t *testing.T, data []byte, format uint8, column string) {
		var c *Captions
		var err error
		testkit.WantProportionate(t, len(data), 5000, func() { c, err = parseCaptions("fuzzed", data, formats[int(format)%len(formats)], column) })
		if err != nil {
			if !strings.HasPrefix(err.Error(), "fuzzed") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for _, text := range c.Texts {
			if text == "" || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\n") {
				t.Errorf("%q is not one line of text", text)
			}
		}
		saved := testkit.Must(json.Marshal(c.Texts))
		again := testkit.Must(parseCaptions("saved", saved, ".json", ""))
		if !slices.Equal(again.Texts, c.Texts) {
			t.Errorf("%+q came back from JSON as %+q", c.Texts, again.Texts)
		}
	})
}
