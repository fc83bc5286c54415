package converters

import (
	"cmp"
	"fmt"
	"slices"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
)

// llamaConfig describes any of arch.Families. A size of zero was left out.
type llamaConfig struct {
	ModelType   string  `json:"model_type"`
	Vocabulary  int     `json:"vocab_size"`
	Width       int     `json:"hidden_size"`
	FFN         int     `json:"intermediate_size"`
	Layers      int     `json:"num_hidden_layers"`
	Heads       int     `json:"num_attention_heads"`
	KVHeads     int     `json:"num_key_value_heads"`
	HeadSize    int     `json:"head_dim"`
	Context     int     `json:"max_position_embeddings"`
	Activation  string  `json:"hidden_act"`
	NormEpsilon float32 `json:"rms_norm_eps"`
	ropeSettings

	UsesWindow bool     `json:"use_sliding_window"`
	Window     int      `json:"sliding_window"`
	FullLayers int      `json:"max_window_layers"`
	LayerTypes []string `json:"layer_types"`
}

// defaultLlama holds the defaults in transformers that all families share.
var defaultLlama = llamaConfig{
	ModelType: arch.Llama, Activation: "silu", NormEpsilon: 1e-6, Base: 10000, Window: 4096, FullLayers: 28,
}

func convertLlama(c *checkpoint) (*gguf.Pair, error) {
	config := defaultLlama
	if err := c.readJSON(configFile, &config); err != nil {
		return nil, err
	}
	text, err := config.convert(c, "model.", false)
	return &gguf.Pair{Text: text}, err
}

// convert builds the text model from the tensors whose names start with prefix, and the head.
func (config llamaConfig) convert(c *checkpoint, prefix string, hasProcessor bool) (*gguf.Model, error) {
	settings, err := config.settings(c, prefix)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	divisors, err := config.divisors(settings)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	model := &gguf.Model{}
	settings.Store(&model.Metadata)
	model.Metadata.Set("general.type", "model")

	for _, w := range settings.Weights() {
		switch w.Name {
		case arch.RopeDivisors:
			if divisors != nil {
				model.Tensors = append(model.Tensors, gguf.NewF32(w.Name, divisors, w.Shape...))
			}
		case arch.Head:
			if !c.isTied {
				err = c.take(model, w, headTensor)
			}
		default:
			err = c.take(model, w, prefix+w.Source)
		}
		if err != nil {
			return nil, err
		}
	}
	vocabulary, err := c.readVocabulary(settings.Vocabulary, hasProcessor)
	if err != nil {
		return nil, err
	}
	vocabulary.Store(&model.Metadata)
	return model, nil
}

func (config llamaConfig) settings(c *checkpoint, prefix string) (arch.Text, error) {
	family, ok := arch.Families[config.ModelType]
	if !ok || config.Activation != "silu" {
		return arch.Text{}, fmt.Errorf("a text model of type %q with activation %q is not supported", config.ModelType, config.Activation)
	}
	t := arch.Text{
		Architecture: config.ModelType, NormEpsilon: config.NormEpsilon, RopeBase: config.base(),
		Context: cmp.Or(config.Context, family.Defaults.Context),
	}
	usual, found := family.Defaults, c.shapes(prefix, arch.Text{Architecture: t.Architecture, Layers: 1}.Weights())
	// Adding tokens often leaves the config behind, and no other setting depends on their number.
	if rows := found.rows(arch.TokenEmbedding); config.Vocabulary != 0 && rows != 0 && rows != config.Vocabulary {
		c.notef("The embedding has %d rows, which count in place of the vocab_size of %d in %s.", rows, config.Vocabulary, configFile)
		config.Vocabulary = rows
	}
	t.Vocabulary = c.settle("vocab_size", config.Vocabulary, usual.Vocabulary, found.rows(arch.TokenEmbedding))
	t.Width = c.settle("hidden_size", config.Width, usual.Width, found.columns(arch.TokenEmbedding))
	t.FFN = c.settle("intermediate_size", config.FFN, usual.FFN, found.rows(arch.TextTensor(0, arch.Up)))
	t.Layers = c.settle("num_hidden_layers", config.Layers, usual.Layers, c.countLayers(prefix+"layers."))

	// Shapes give the product of a head count and the head size, so one of the two must be known already.
	queries, keys := found.rows(arch.TextTensor(0, arch.Query)), found.rows(arch.TextTensor(0, arch.Key))
	knownSize := cmp.Or(config.HeadSize, found.columns(arch.TextTensor(0, arch.QueryNorm)))
	t.Heads = c.settle("num_attention_heads", config.Heads, usual.Heads, quotient(queries, knownSize))
	t.HeadSize = c.settle("head_dim", config.HeadSize, cmp.Or(usual.HeadSize, quotient(t.Width, t.Heads)), quotient(queries, t.Heads))
	t.KVHeads = c.settle("num_key_value_heads", config.KVHeads, cmp.Or(usual.KVHeads, t.Heads), quotient(keys, t.HeadSize))

	if config.slides(t.Layers) && config.Window < t.Context {
		t.Context = config.Window
		c.notef("The context is cut to the sliding window of %d tokens, which llama.cpp does not apply to this architecture.", t.Context)
	}
	return t, t.Complete()
}

// slides reports whether any layer attends only to the last Window positions.
func (config llamaConfig) slides(layers int) bool {
	if config.LayerTypes != nil {
		return config.UsesWindow && slices.Contains(config.LayerTypes, "sliding_attention")
	}
	return config.UsesWindow && layers > config.FullLayers
}

// interleaveHalves reorders each head's rows. transformers rotates value i with value i + size/2, and llama.cpp
// rotates neighbours, so row 2i comes from row i and row 2i+1 from row i + size/2.
func interleaveHalves(t *gguf.Tensor, heads int) *gguf.Tensor {
	size, rowBytes := t.RowCount()/heads, t.RowBytes()
	return t.Derive(t.Type, t.Shape, func(dst []byte, from, to int) error {
		first := from - from%size
		source, err := t.Rows(first, (to+size-1)/size*size)
		for row := from; row < to && err == nil; row++ {
			i := row % size
			copy(dst[(row-from)*rowBytes:][:rowBytes], source[(row-first-i+i/2+i%2*size/2)*rowBytes:])
		}
		return err
	})
}
