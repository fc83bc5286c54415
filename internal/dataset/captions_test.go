package dataset

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"blvq/internal/testkit"
)

func TestBuiltinCaptionsAreCompleteAndApart(t *testing.T) {
	calibration, evaluation := BuiltinCaptions(Calibration), BuiltinCaptions(Evaluation)
	if len(calibration.Texts) != 500 || len(evaluation.Texts) != 100 {
		t.Errorf("%d and %d captions", len(calibration.Texts), len(evaluation.Texts))
	}
	for _, text := range evaluation.Texts {
		if calibration.seen[TextDigest(text)] {
			t.Errorf("%q is in both", text)
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testkit.Must(w.Write([]byte(text)))
	testkit.Check(w.Close())
	return packed.String()
}

func zstdPacked(text string) string {
	return string(testkit.Must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}

func utf16(text string) string {
	return testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

func TestCaptionsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	const first, second = "A café, on the left.", "Stairs ahead."
	fill := strings.NewReplacer("$1", first, "$2", second).Replace
	for name, content := range map[string]string{
		"clean.txt":       "$1\n$2\n",
		"windows.txt":     "\ufeff$1\r\n\r\n$2",
		"mac.TXT":         "A cafe\u0301, on the left.\r$2\r",
		"untidy":          "  A café,\u00a0 on the left.\t\n \n$2\nSTAIRS AHEAD.\n",
		"utf16.txt":       utf16(fill("$1\n$2\n")),
		"excel.txt":       utf16(fill("Image\tCaption\r\na.jpg\t$1\r\nb.jpg\t$2\r\n")),
		"flickr.txt":      "image,caption\na.jpg,\"$1\"\nb.jpg,$2\n",
		"comma.csv":       "id,caption\n1, \"$1\"\n2,$2\n",
		"pandas.csv":      ",text\n0,\"$1\"\n1,$2\n",
		"semicolon.csv":   "\ufeffsep=;\r\nID; CAPTION ;\r\n1;$1;\r\n;;\r\n\r\n2;$2;\r\n",
		"title.csv":       "Captions\n\nExported on 4 May,\nid,Description\n1,\"$1\"\n2,$2\n",
		"padded.csv":      "Captions,\n,\nid,Description\n1,\"$1\"\n2,$2\n",
		"one-column.csv":  "Captions\ncaption\n$1\n\"$2\"\n",
		"joined.csv":      "\ufeffcaption,id\n\"$1\",1\n\ufeffcaption,id\n$2,2\n",
		"two-lines.csv":   "id,caption\n1,\"A café,\non the left.\"\n2,$2\n",
		"flags.csv":       "caption;is_rejected\n$1;False\nspam;True\n$2;0\n",
		"list-cell.csv":   "id;captions\n1;['$1', '$2']\n",
		"tabs.tsv":        "id\tnote\tcaption\n1\t\t$1\n2\ta 5\" step\t$2\n",
		"pasted.tsv":      "```tsv\r\ncaption\tid\r\n$1\t1\r\n$2\t2\r\n```\r\n",
		"strings.json":    `["$1", null, "$2"]`,
		"objects.json":    `[{"Caption": "$1"}, {"caption": "$2"}, {"id": 3}]`,
		"wrapped.json":    `{"version": 1, "data": [{"text": "$1"}, {"text": "$2"}]}`,
		"list.json":       `{"captions": ["$1", "$2"]}`,
		"by-picture.json": `{"a.jpg": "$1", "b.jpg": {"caption": ["$2"]}}`,
		"published.json":  `[{"keyframe_paths": ["a.jpg"], "blv_description": "$1", "caption": "old"}, {"blv_description": "$2"}]`,
		"lines.jsonl":     "\ufeff{\"text\": \"$1\"}\r\n\r\n{\"text\": \"$2\"}\r\n",
		"lines.txt":       `{"text": "$1"} {"text": "$2"}`,
		"chat.jsonl": `{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What?"}, {"role": "assistant", "content": "$1"}]}
			{"messages": [{"role": "user", "content": [{"type": "image"}]}, {"role": "Assistant", "content": [{"type": "text", "text": "$2"}]}]}`,
		"bare-chat.json": `[{"role": "assistant", "content": "$1"}, {"role": "user", "content": "And?"}, {"role": "assistant", "content": "$2"}]`,
		"sharegpt.json":  `[{"conversations": [{"from": "human", "value": "<image>"}, {"from": "gpt", "value": "$1"}, {"from": "gpt", "value": "$2"}]}]`,
		"vizwiz.json": `{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": "1", "caption": "$1\n"},
			{"caption": "spam", "is_rejected": true}, {"caption": "` + cannedCaption + `"}, {"caption": "dark", "is_precanned": 1}, {"caption": "$2"}]}`,
	} {
		content = fill(content)
		for name, content := range map[string]string{name: content, name + ".gz": gzipped(content), name + ".zst": zstdPacked(content)} {
			if c, err := ReadCaptions(testkit.WriteFile(t, name, content), "", Calibration); err != nil || !slices.Equal(c.Texts, []string{first, second}) {
				t.Errorf("%s: got %+v and error %v", name, c, err)
			}
		}
	}
}

func TestProseIsNotTakenForATable(t *testing.T) {
	want := []string{"[CAUTION] Stairs ahead.", "A sign with red, text, and a door.", `"EXIT" is above; text; ahead.`}
	if c := testkit.Must(ReadCaptions(testkit.WriteFile(t, "c.txt", strings.Join(want, "\n")), "", Calibration)); !slices.Equal(c.Texts, want) {
		t.Errorf("got %q", c.Texts)
	}
}

func TestAnyCaptionsSurviveEachFormat(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.StringMatching(`[a-zé"][a-z é,;|"'\t\n\\]{0,12}\.`), 1, 6).Draw(t, "texts")
		want := &Captions{}
		want.add(texts, nil)

		var delimited, lines strings.Builder
		w := csv.NewWriter(&delimited)
		w.Comma = rapid.SampledFrom(delimiters[1:]).Draw(t, "delimiter")
		testkit.Check(w.Write([]string{"id", "caption"}))
		for _, text := range texts {
			testkit.Check(w.Write([]string{"7", text}))
			testkit.Check(json.NewEncoder(&lines).Encode(object{"id": 7, "caption": text}))
		}
		w.Flush()
		for format, text := range map[string]string{".csv": delimited.String(), ".jsonl": lines.String()} {
			got := &Captions{}
			if err := got.addText(text, format); err != nil || !slices.Equal(got.Texts, want.Texts) || got.Duplicates != want.Duplicates {
				t.Fatalf("%s: got %q and error %v from %q", format, got.Texts, err, text)
			}
		}
	})
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	c := testkit.Must(ReadCaptions(testkit.WriteFile(t, "c.csv", "id,Text\n1,A door.\n2,\n3,a  DOOR.\n4,"+cannedCaption+"\n5,A step.\n"), "", Calibration))
	if want := `c.csv: 2 captions from "Text"; left out 1 duplicates and 2 that are empty, rejected or canned`; c.Summary() != want {
		t.Errorf("got %s", c.Summary())
	}
}

func TestAColumnIsChosenByName(t *testing.T) {
	for name, content := range map[string]string{
		"two.csv":     "caption,text,Légende FR\na,b,Une porte.\n",
		"unknown.csv": "Captions\nid;légende_fr\n1;Une porte.\n",
		"two.jsonl":   `{"caption": "a", "text": "b", "légende_fr": "Une porte."}`,
	} {
		path := testkit.WriteFile(t, name, content)
		_, err := ReadCaptions(path, "", Calibration)
		testkit.WantError(t, err, name, "--caption-column")
		_, err = ReadCaptions(path, "legend", Calibration)
		testkit.WantError(t, err, `"legend" is not among`, "égende")
		if c := testkit.Must(ReadCaptions(path, "légende_fr", Calibration)); !slices.Equal(c.Texts, []string{"Une porte."}) {
			t.Errorf("%s: got %q", name, c.Texts)
		}
	}
}

func TestCaptionsThatWouldBeMisreadAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ content, phrase string }{
		"latin1.txt":      {"A caf\xe9.", "UTF-8"},
		"blank.txt":       {" \n", "no usable caption"},
		"header.csv":      {"id,caption", "no usable caption"},
		"no-header.csv":   {"a.jpg,A door.\n", "add one"},
		"no-header.txt":   {"a.jpg#0\tA door.\nb.jpg#0\tA step.\n", "add one"},
		"comma.csv":       {"Title\nid,caption\n1,A door.\n2,A door, shut.\n", "line 4 has 3 cells"},
		"quote.csv":       {"id,caption\n1,\"A door.\n2,A step.\n", "line 2 has a cell that opens with a quote"},
		"twice.csv":       {"caption,Caption\na,b\n", "two columns"},
		"python.csv":      {"id;caption\n1;['a', \"it's\"]\n", "not JSON"},
		"number.jsonl":    {"{\"text\": \"a\"}\n\n{\"text\": 3}", `line 3: "text" is the value 3`},
		"broken.jsonl":    {"{\"text\": \"a\"}\n\n{\"text\":\n 'b'}", "line 4 is not valid JSON"},
		"cut.json":        {"[\n{\"text\": \"a\"},", "cut short"},
		"splits.json":     {`{"train": [{"text": "a"}], "test": [{"text": "b"}]}`, `"test", "train"`},
		"no-replies.json": {`[{"messages": [{"role": "user", "content": "What?"}]}]`, "no usable caption"},
		"plain.txt.gz":    {"A door, and not compressed.", "not a .gz file"},
		"cut.txt.zst":     {zstdPacked("A door.")[:12], "cut short"},
		"sheet.xlsx":      {"PK", "save the captions as"},
	} {
		_, err := ReadCaptions(testkit.WriteFile(t, name, c.content), "", Calibration)
		testkit.WantError(t, err, name, c.phrase)
	}
}

func TestUnpackingStopsAtTheLimit(t *testing.T) {
	text := strings.Repeat("a", 2000)
	for compression, content := range map[string]string{"": text, ".gz": gzipped(text), ".zst": zstdPacked(text)} {
		path := testkit.WriteFile(t, "c", content)
		if data := testkit.Must(readUnpacked(path, compression, 2000)); string(data) != text {
			t.Errorf("%s: got %d bytes", compression, len(data))
		}
		_, err := readUnpacked(path, compression, 1999)
		testkit.WantError(t, err, "the limit of 2.0 kB")
	}
}
