package arch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"blvq/layouts/gguf"
)

const (
	clip         = "clip"
	projectorKey = "clip.projector_type"
	idefics3     = "idefics3"
	// ImageSizeKey holds the long side to which a photo is scaled before it is cut into tiles.
	ImageSizeKey = "clip.vision.preproc_image_size"
	// KeptUnitsKey holds Vision.KeptUnits. llama.cpp needs no key, since it goes by the tensors' shapes.
	KeptUnitsKey = "blvq.ffn_kept"
)

// Vision is a SigLIP tower with Idefics3's connector.
type Vision struct {
	Width, FFN, Layers, Heads int
	TileSize, PatchSize       int
	// ScaleFactor² neighbouring patches become one embedding of TextWidth.
	ScaleFactor, TextWidth int
	LongestEdge            int // 0: the photo is not tiled
	NormEpsilon            float32
	Mean, Std              []float32 // for red, green and blue
	TanhGELU               bool
	// KeptUnits has, in a pruned tower, the size of each layer's FFN, or 0 where that is FFN.
	KeptUnits []uint32
}

// Tensors of an mmproj.
const (
	PatchEmbedding    = "v.patch_embd.weight"
	PositionEmbedding = "v.position_embd.weight"
	PostNorm          = "v.post_ln.weight"
	Connector         = "mm.model.fc.weight"
)

// Parts of a vision layer that are named differently from a text layer's.
const (
	VisionAttentionNorm   = "ln1"
	VisionAttentionOutput = "attn_out"
	VisionFFNNorm         = "ln2"
)

// VisionTensor names the weight of one part of a layer.
func VisionTensor(layer int, part string) string { return "v." + TextTensor(layer, part) }

// BiasOf names the bias that goes with a weight.
func BiasOf(weight string) string { return strings.TrimSuffix(weight, "weight") + "bias" }

func (v *Vision) sizeFields() []gguf.Field {
	return []gguf.Field{
		{Key: "clip.vision.block_count", Pointer: &v.Layers},
		{Key: "clip.vision.embedding_length", Pointer: &v.Width},
		{Key: "clip.vision.feed_forward_length", Pointer: &v.FFN},
		{Key: "clip.vision.attention.head_count", Pointer: &v.Heads},
		{Key: "clip.vision.image_size", Pointer: &v.TileSize},
		{Key: "clip.vision.patch_size", Pointer: &v.PatchSize},
		{Key: "clip.vision.projection_dim", Pointer: &v.TextWidth},
		{Key: "clip.vision.projector.scale_factor", Pointer: &v.ScaleFactor},
	}
}

func (v *Vision) fields() []gguf.Field {
	return append(v.sizeFields(),
		gguf.Field{Key: ImageSizeKey, Pointer: &v.LongestEdge, Optional: true},
		gguf.Field{Key: "clip.vision.attention.layer_norm_epsilon", Pointer: &v.NormEpsilon},
		gguf.Field{Key: "clip.vision.image_mean", Pointer: &v.Mean},
		gguf.Field{Key: "clip.vision.image_std", Pointer: &v.Std},
		gguf.Field{Key: "clip.use_gelu", Pointer: &v.TanhGELU, Optional: true})
}

// Store writes the model's keys.
func (v Vision) Store(m *gguf.Metadata) {
	m.Set(ArchitectureKey, clip)
	m.Set("general.type", "mmproj")
	m.Set("clip.has_vision_encoder", true)
	m.Set(projectorKey, idefics3)
	m.Store(v.fields()...)
	if v.KeptUnits != nil {
		m.Set(KeptUnitsKey, v.KeptUnits)
	}
}

// ReadVision reads an mmproj's keys and checks its tensors against them.
func ReadVision(m *gguf.Model) (Vision, error) {
	var v Vision
	if m.Metadata.String(ArchitectureKey) != clip {
		return v, errors.New("this is not an mmproj")
	}
	if projector := m.Metadata.String(projectorKey); projector != idefics3 {
		return v, fmt.Errorf("projector type %q is %w", projector, ErrUnsupported)
	}
	if err := m.Metadata.Load(append(v.fields(), gguf.Field{Key: KeptUnitsKey, Pointer: &v.KeptUnits, Optional: true})...); err != nil {
		return v, err
	}
	if err := v.Check(); err != nil {
		return v, err
	}
	return v, CheckTensors(v.Canonical(m), v.Weights())
}

// Canonical returns m with the usual tensor names. Widely shared mmproj files have ffn_up and ffn_down exchanged,
// and llama.cpp tells so by their shape.
func (v Vision) Canonical(m *gguf.Model) *gguf.Model {
	if down := m.Tensor(VisionTensor(0, Down)); down == nil || down.Columns() != v.Width {
		return m
	}
	m = m.Clone()
	exchange := strings.NewReplacer(Up, Down, Down, Up)
	for i, t := range m.Tensors {
		renamed := *t
		renamed.Name = exchange.Replace(t.Name)
		m.Tensors[i] = &renamed
	}
	return m
}

// maxTilesPerSide bounds the canvas that a file can ask for.
const maxTilesPerSide = 16

// Check reports whether the sizes agree with each other, and llama.cpp can run them.
func (v Vision) Check() error {
	if err := checkSizes(v.Layers, v.sizeFields()); err != nil {
		return err
	}
	switch {
	case v.Width%v.Heads != 0:
		return fmt.Errorf("vision width %d is no multiple of %d heads", v.Width, v.Heads)
	case v.ScaleFactor < 2 || v.PatchesPerSide() == 0 || v.PatchesPerSide()%v.ScaleFactor != 0:
		return fmt.Errorf("scale factor %d must be at least 2 and divide the %d patches on a tile's side", v.ScaleFactor, v.PatchesPerSide())
	case v.KeptUnits != nil && (len(v.KeptUnits) != v.Layers || int(slices.Max(v.KeptUnits)) > v.FFN):
		return fmt.Errorf("%s does not give each of %d layers at most %d units", KeptUnitsKey, v.Layers, v.FFN)
	case v.FFN == v.Width || slices.Contains(v.KeptUnits, uint32(v.Width)):
		return fmt.Errorf("the vision FFN is as wide as its model (%d), and llama.cpp would exchange its two matrices", v.Width)
	case len(v.Mean) != 3 || len(v.Std) != 3:
		return errors.New("the image mean and standard deviation need three values each")
	case v.LongestEdge < 0 || v.LongestEdge > maxTilesPerSide*v.TileSize:
		return fmt.Errorf("image size %d is not between 0 and %d tiles of %d pixels", v.LongestEdge, maxTilesPerSide, v.TileSize)
	case !v.TanhGELU:
		return fmt.Errorf("a vision activation other than tanh GELU is %w", ErrUnsupported)
	}
	return nil
}

// PatchesPerSide is the number of patches along a tile's edge.
func (v Vision) PatchesPerSide() int { return v.TileSize / v.PatchSize }

// TokensPerTile is the number of embeddings that a tile becomes.
func (v Vision) TokensPerTile() int {
	side := v.PatchesPerSide() / v.ScaleFactor
	return side * side
}

// Weights lists the model's tensors in file order.
func (v Vision) Weights() []Weight {
	d := v.Width
	var weights []Weight
	biased := func(name, source string, shape ...int) {
		w := Weight{Name: name, Source: "vision_model." + source + ".weight", Shape: shape}
		weights = append(weights, w, w.bias())
	}
	biased(PatchEmbedding, "embeddings.patch_embedding", v.PatchSize, v.PatchSize, 3, d)
	weights = append(weights, Weight{
		Name: PositionEmbedding, Source: "vision_model.embeddings.position_embedding.weight",
		Shape: []int{d, v.PatchesPerSide() * v.PatchesPerSide()},
	})
	for i := range v.Layers {
		layer, units := fmt.Sprintf("encoder.layers.%d.", i), v.FFN
		if v.KeptUnits != nil {
			units = cmp.Or(int(v.KeptUnits[i]), units)
		}
		biased(VisionTensor(i, VisionAttentionNorm), layer+"layer_norm1", d)
		biased(VisionTensor(i, Query), layer+"self_attn.q_proj", d, d)
		biased(VisionTensor(i, Key), layer+"self_attn.k_proj", d, d)
		biased(VisionTensor(i, Value), layer+"self_attn.v_proj", d, d)
		biased(VisionTensor(i, VisionAttentionOutput), layer+"self_attn.out_proj", d, d)
		biased(VisionTensor(i, VisionFFNNorm), layer+"layer_norm2", d)
		biased(VisionTensor(i, Up), layer+"mlp.fc1", d, units)
		biased(VisionTensor(i, Down), layer+"mlp.fc2", units, d)
	}
	biased(PostNorm, "post_layernorm", d)
	return append(weights, Weight{
		Name: Connector, Source: "connector.modality_projection.proj.weight",
		Shape: []int{d * v.ScaleFactor * v.ScaleFactor, v.TextWidth}, Role: Writes,
	})
}

// A Pair describes both models of a gguf.Pair.
type Pair struct {
	Text   Text
	Vision *Vision // nil for a text-only model
}

// ReadPair reads both models, and checks that the connector's output is the text model's input.
func ReadPair(pair *gguf.Pair) (Pair, error) {
	text, err := ReadText(pair.Text)
	if err != nil {
		return Pair{}, fmt.Errorf("language model: %w", err)
	}
	if pair.Vision == nil {
		return Pair{Text: text}, nil
	}
	vision, err := ReadVision(pair.Vision)
	if err != nil {
		return Pair{}, fmt.Errorf("mmproj: %w", err)
	}
	if vision.TextWidth != text.Width {
		return Pair{}, fmt.Errorf("the mmproj writes embeddings of width %d and the language model reads %d: they are not a pair", vision.TextWidth, text.Width)
	}
	return Pair{text, &vision}, nil
}
