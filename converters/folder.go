package converters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"blvq/internal/bounded"
)

// The files of a checkpoint.
const (
	configFile        = "config.json"
	generationFile    = "generation_config.json"
	tokenizerFile     = "tokenizer.json"
	tokenizerSettings = "tokenizer_config.json"
	specialTokensFile = "special_tokens_map.json"
	jinjaTemplateFile = "chat_template.jinja"
	jsonTemplateFile  = "chat_template.json"
	preprocessorFile  = "preprocessor_config.json"
	processorFile     = "processor_config.json"
	weightsFile       = "model.safetensors"
	weightsIndexFile  = "model.safetensors.index.json"
)

// The files of a PEFT adapter, which may also have those of a tokenizer and a processor.
const (
	adapterConfigFile  = "adapter_config.json"
	adapterWeightsFile = "adapter_model.safetensors"
)

var namedFiles = []string{
	configFile, generationFile, tokenizerFile, tokenizerSettings, specialTokensFile,
	jinjaTemplateFile, jsonTemplateFile, preprocessorFile, processorFile, weightsIndexFile,
	adapterConfigFile, adapterWeightsFile,
}

// Reads reports whether a file at the top of a checkpoint's or an adapter's folder can bear on a conversion.
func Reads(name string) bool { return isShard(name) || slices.Contains(namedFiles, name) }

func isShard(name string) bool {
	matches, _ := filepath.Match("model*.safetensors", name)
	return matches
}

// A folder is the path of a checkpoint or of an adapter.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (f folder) hasWeights() bool { return f.has(weightsFile) || f.has(weightsIndexFile) }

// read returns nil for a file that is absent.
func (f folder) read(name string) ([]byte, error) {
	data, err := bounded.ReadFile(f.path(name), bounded.MaxDocument)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	const byteOrderMark = "\ufeff" // left by Windows editors
	return bytes.TrimPrefix(data, []byte(byteOrderMark)), errors.Join(err, refuseLFSPointer(name, data))
}

// readJSON leaves value as it is if the file is absent, and so any field that the file does not mention.
func (f folder) readJSON(name string, value any) error {
	data, err := f.read(name)
	if data == nil || err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func refuseLFSPointer(name string, data []byte) error {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return fmt.Errorf("%s is a Git LFS pointer, not the file itself: run `git lfs pull` there", name)
	}
	return nil
}
