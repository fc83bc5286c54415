package dataset

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"blvq/internal/bounded"
)

// These bound the memory that a small compressed file can claim. COCO's training captions take under 100 MB, and have
// under a million rows.
const (
	maxCaptionBytes = 500_000_000
	maxZstdWindow   = 128 << 20 // as in the zstd program
	// Each of the separators can start a row or a value, which takes far more memory than the byte that it is.
	maxSeparators = 20_000_000
	separators    = "\n\t,;|[{"
)

var (
	// foreignExtensions are of formats that would otherwise be read line by line, or refused as a wrong encoding.
	foreignExtensions = []string{
		".arrow", ".bz2", ".docx", ".html", ".ods", ".parquet", ".rtf", ".tar", ".tgz", ".toml", ".xls", ".xlsx", ".xml", ".xz", ".yaml", ".yml", ".zip",
	}
	// jsonOpening does not match a caption such as "[CAUTION] Stairs ahead."
	jsonOpening = regexp.MustCompile(`^\s*(\{\s*["']|\[\s*[\[{"])`)
	// codeFence matches the lines around text that was pasted from a chat.
	codeFence = regexp.MustCompile("(?m)^```\\w* *$")
	// Files that were joined end to end have byte order marks inside.
	plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")
)

// ReadCaptions reads a file of text, JSON, JSON Lines, CSV or TSV, which may be compressed, or an image folder's
// metadata. column, if set, names the column or key that holds the captions. An empty path gives the built-in captions
// of the split.
func ReadCaptions(path, column string, split Split) (*Captions, error) {
	if path == "" {
		c := BuiltinCaptions(split)
		c.askedColumn = column
		return c, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		metadata := metadataIn(path)
		if metadata == "" {
			return nil, fmt.Errorf("the folder %s has no %s: name a caption file, or the folder of one split", path, strings.Join(metadataNames, " or "))
		}
		path = metadata
	}
	return readCaptionFile(path, column)
}

// metadataNames are those of Hugging Face's image and video folders.
var metadataNames = []string{"metadata.jsonl", "metadata.csv"}

func metadataIn(dir string) string {
	for _, name := range metadataNames {
		if path := filepath.Join(dir, name); isFile(path) {
			return path
		}
	}
	return ""
}

func readCaptionFile(path, column string) (*Captions, error) {
	format, compression := extension(path), ""
	if format == ".gz" || format == ".zst" {
		format, compression = extension(path[:len(path)-len(format)]), format
	}
	if slices.Contains(foreignExtensions, format) {
		return nil, fmt.Errorf("%s: blvq does not read %s files: save the captions as text, JSON, JSON Lines, CSV or TSV", path, format)
	}
	data, err := readUnpacked(path, compression, maxCaptionBytes)
	if err != nil {
		return nil, err
	}
	return parseCaptions(path, data, format, column)
}

func parseCaptions(path string, data []byte, format, column string) (*Captions, error) {
	text, err := decodeText(path, data)
	if err != nil {
		return nil, err
	}
	c := &Captions{Name: filepath.Base(path), dir: filepath.Dir(path), askedColumn: column}
	if text = plainLines.Replace(text); strings.HasPrefix(text, "```") {
		text = codeFence.ReplaceAllString(text, "")
	}
	if err = c.addText(text, format); err == nil && len(c.Texts) == 0 {
		err = errors.New("it holds no usable caption")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Captions) addText(text, format string) (err error) {
	var t *table
	switch {
	case strings.TrimSpace(text) == "":
		return nil
	case countSeparators(text) > maxSeparators:
		return fmt.Errorf("it has more lines, cells and values than the limit of %d: give a part of it", maxSeparators)
	case slices.Contains([]string{".json", ".jsonl", ".ndjson"}, format) || jsonOpening.MatchString(text):
		t, err = parseJSON(text)
	case format == ".csv" || format == ".tsv" || c.askedColumn != "" || isDelimited(text):
		t, err = parseDelimited(text, c.askedColumn)
	default:
		c.addLines(text)
		return nil
	}
	if err != nil {
		return err
	}
	return c.addTable(t)
}

func countSeparators(text string) (n int) {
	for _, separator := range separators {
		n += strings.Count(text, string(separator))
	}
	return n
}

func readUnpacked(path, compression string, limit int64) (_ []byte, err error) {
	if compression == "" {
		return bounded.ReadFile(path, limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var content io.Reader
	switch compression {
	case ".gz":
		content, err = gzip.NewReader(file)
	case ".zst":
		// With a concurrency of one, the decoder starts nothing that would need closing.
		content, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	var data []byte
	if err == nil {
		data, err = bounded.ReadAll(path, content, limit)
	}
	switch {
	case errors.Is(err, bounded.ErrTooLarge):
		return nil, fmt.Errorf("%w of text: give a part of it", err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, fmt.Errorf("%s has a zstd window past the limit of %d MiB: compress it without --long", path, maxZstdWindow>>20)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged, cut short or not a %s file: %w", path, compression, err)
	}
	return data, nil
}
