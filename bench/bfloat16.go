package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/nlpodyssey/safetensors"

	"blvq/converters"
	"blvq/quantizers/blocks"
)

// writeBFloat16 copies a checkpoint with its float32 tensors rounded.
func writeBFloat16(checkpoint, dir string) error {
	entries, err := os.ReadDir(checkpoint)
	if err := errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for _, entry := range entries {
		if !converters.Reads(entry.Name()) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(checkpoint, entry.Name()))
		switch {
		case err != nil:
		case filepath.Ext(entry.Name()) == ".safetensors":
			data, err = roundTensors(data)
		case entry.Name() == "config.json":
			data = bytes.ReplaceAll(data, []byte(`"float32"`), []byte(`"bfloat16"`))
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, entry.Name()), data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func roundTensors(file []byte) ([]byte, error) {
	shard, err := safetensors.Deserialize(file)
	if err != nil {
		return nil, err
	}
	views := map[string]safetensors.TensorView{}
	for _, named := range shard.Tensors() {
		view := named.TensorView
		if view.DType() == safetensors.F32 {
			values := make([]float32, len(view.Data())/4)
			blocks.F32.Decode(values, view.Data())
			rounded := view.Data()[:blocks.BF16.Bytes(len(values))] // in place, to spare half the file's size
			blocks.BF16.EncodeFloats(rounded, values)
			if view, err = safetensors.NewTensorView(safetensors.BF16, view.Shape(), rounded); err != nil {
				return nil, err
			}
		}
		views[named.Name] = view
	}
	return safetensors.Serialize(views, map[string]string{"format": "pt"})
}
