package converters

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"blvq/internal/atomicfile"
	"blvq/layouts/gguf"
)

// An Adapter is a PEFT LoRA adapter that has been merged into a pair. It is valid until the pair is closed.
type Adapter struct {
	Dir string

	config  *loraConfig
	tensors tensorSet
	// edits is keyed by the checkpoint's name for the tensor.
	edits     map[string]*edit
	ggufNames map[string]string
}

// isAdapter reports whether the folder holds an adapter and no model.
func (f folder) isAdapter() bool { return f.has(adapterConfigFile) && !f.hasWeights() }

func (f folder) is(dir string) bool { return atomicfile.Same(string(f), dir) }

// A Base is the model that an adapter says it was trained on.
type Base struct {
	// Name is a path or a hub id. It may be empty.
	Name     string `json:"base_model_name_or_path"`
	Revision string `json:"revision"`
}

// BaseOf returns nil unless the folder holds an adapter and no model.
func BaseOf(dir string) (*Base, error) {
	if !folder(dir).isAdapter() {
		return nil, nil
	}
	base := &Base{}
	return base, folder(dir).readJSON(adapterConfigFile, base)
}

func (c *checkpoint) openAdapter(dir folder) (_ *Adapter, err error) {
	if err := dir.checkHasAdapter(); err != nil {
		return nil, err
	}
	a := &Adapter{Dir: string(dir), tensors: tensorSet{}, edits: map[string]*edit{}, ggufNames: c.ggufNames}
	if a.config, err = dir.readLoRAConfig(); err != nil {
		return nil, err
	}
	if err := c.openShard(dir, adapterWeightsFile, a.tensors); err != nil {
		return nil, err
	}
	maps.DeleteFunc(a.tensors, isUnneeded)
	const cure = "under DeepSpeed or FSDP, gather the weights before saving"
	if len(a.tensors) == 0 {
		return nil, errors.New("it has no tensors: " + cure)
	}
	for _, name := range a.tensors.names() {
		if a.tensors[name].Bytes() == 0 {
			return nil, fmt.Errorf("tensor %s is empty: %s", name, cure)
		}
		if err := checkFloat(a.tensors[name]); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (f folder) checkHasAdapter() error {
	if info, err := os.Stat(string(f)); err != nil || !info.IsDir() {
		return errors.New("that is not a folder: give the one that holds " + adapterConfigFile)
	}
	switch below, _ := filepath.Glob(f.path(filepath.Join("*", adapterConfigFile))); {
	case !f.has(adapterConfigFile) && len(below) > 0:
		return fmt.Errorf("there is no %s; %s has one", adapterConfigFile, filepath.Dir(below[len(below)-1]))
	case !f.has(adapterConfigFile):
		return errors.New("there is no " + adapterConfigFile + ", so this is not a PEFT adapter")
	case !f.has(adapterWeightsFile) && f.has("adapter_model.bin"):
		return errors.New("adapter_model.bin is a pickle, which is not read: save the adapter again with save_pretrained(safe_serialization=True)")
	case !f.has(adapterWeightsFile):
		return errors.New(adapterWeightsFile + " is missing: copy or download it again")
	}
	return nil
}

// The parts of an adapter that belong to one of the model's tensors, by PEFT's names.
const (
	partWhole      = ""
	partA          = "lora_A"
	partB          = "lora_B"
	partEmbeddingA = "lora_embedding_A"
	partEmbeddingB = "lora_embedding_B"
	partMagnitude  = "lora_magnitude_vector"
	partTokens     = "trainable_tokens_delta"
)

var (
	// partName splits a name into module, part, and weight or bias. A raw state dict also has the adapter's own name.
	partName = regexp.MustCompile(`^(.+)\.(` +
		strings.Join([]string{partA, partB, partEmbeddingA, partEmbeddingB, partMagnitude, partTokens}, "|") + `)(?:\.[^.]+)??(\.weight|\.bias)?$`)
	// holderName matches the modules in which PEFT keeps a whole tensor.
	holderName = regexp.MustCompile(`\.token_adapter|\.modules_to_save(\.default)?`)
)

// A patch is all that an adapter has for one of the model's tensors.
type patch struct {
	module string // as the adapter and its config name it
	parts  map[string]*gguf.Tensor
}

// patches sorts an adapter's tensors by the checkpoint's name for the tensor that they change. None is left over.
func (c *checkpoint) patches(a *Adapter) (map[string]patch, error) {
	patches := map[string]patch{}
	var strays []string
	for _, saved := range a.tensors.names() {
		if strings.Contains(saved, ".original_module.") { // the base's own tensor, which some versions save beside the trained one
			continue
		}
		name, part := holderName.ReplaceAllString(unwrapped(saved), ""), partWhole
		if m := partName.FindStringSubmatch(name); m != nil && m[3] == ".bias" {
			name, part = m[1]+".bias", m[2]
		} else if m != nil {
			name, part = m[1]+".weight", m[2]
		}
		target := c.find(name)
		if target == "" {
			strays = append(strays, saved)
			continue
		}
		if patches[target].parts == nil {
			patches[target] = patch{strings.TrimSuffix(name, filepath.Ext(name)), map[string]*gguf.Tensor{}}
		}
		if other := patches[target].parts[part]; other != nil && !sameValues(other, a.tensors[saved]) {
			return nil, fmt.Errorf("tensors %s and %s differ, and have the same place: save one adapter in each folder", other.Name, saved)
		}
		patches[target].parts[part] = a.tensors[saved]
	}
	if len(strays) > 0 {
		return nil, fmt.Errorf("%d of its %d tensors have no place in the model, such as %s: give the model that it was trained on",
			len(strays), len(a.tensors), strays[0])
	}
	return patches, c.checkSavedModules(a.config, patches)
}

// checkSavedModules refuses an adapter that lacks a module which it trained whole.
func (c *checkpoint) checkSavedModules(config *loraConfig, patches map[string]patch) error {
	for _, module := range config.Saved {
		for _, name := range append(c.tensors.names(), headTensor) {
			isCovered := patches[name].parts != nil || name == headTensor && c.isTied && config.KeepsTie || isUnneeded(name, nil)
			if strings.Contains("."+name, "."+module+".") && !isCovered {
				return fmt.Errorf("modules_to_save lists %s, but %s was not saved, so its training is lost: save the adapter again", module, name)
			}
		}
	}
	return nil
}
