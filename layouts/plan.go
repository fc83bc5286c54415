package layouts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/imaging"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

// A Plan is a recipe applied to a model: every tensor's type, and the exact size of the files.
type Plan struct {
	Recipe Recipe `json:"recipe"`
	// Width exceeds SourceWidth if the model is widened.
	SourceWidth int `json:"source_width"`
	Width       int `json:"width"`
	// Passes is how often a 12-megapixel photo goes through the vision tower.
	Passes int `json:"encoder_passes,omitempty"`
	// TiesHead is set if the source has a head of its own, and the pair will not. Calibration must then tie the draft.
	TiesHead bool `json:"ties_head,omitempty"`
	// Files is the language model and then, if there is one, the mmproj.
	Files []*File  `json:"files"`
	Notes []string `json:"notes,omitempty"`

	// float is the source after its exact transforms.
	float *gguf.Pair
	// withheld is the source's tensors that the draft lacks, in whole or in part, and that calibration reads.
	withheld  []*gguf.Tensor
	isForeign bool
}

// A File is the tensors of one GGUF.
type File struct {
	Bytes   int64   `json:"bytes"`
	Tensors []Entry `json:"tensors"`

	base *blocks.Type
}

// An Entry is one tensor.
type Entry struct {
	Name   string       `json:"name"`
	Shape  []int        `json:"shape"`
	Asked  *blocks.Type `json:"asked"`
	Stored *blocks.Type `json:"stored"`
	Bytes  int64        `json:"bytes"`

	// isRuled is set if one of the recipe's rules chose the type.
	isRuled bool
}

// substitutes is what llama-quantize stores where a row is no multiple of 256.
var substitutes = map[*blocks.Type]*blocks.Type{
	blocks.Q3_K: blocks.Q4_0, blocks.Q4_K: blocks.Q5_0, blocks.Q5_K: blocks.Q5_1, blocks.Q6_K: blocks.Q8_0, blocks.IQ4_XS: blocks.IQ4_NL,
}

// maxAutomaticGrowth is the largest share of extra weights for which a model is widened unasked.
const maxAutomaticGrowth = 0.11

// NewPlan applies a recipe to a float pair. It reads no weights.
func NewPlan(source *gguf.Pair, recipe Recipe) (*Plan, error) {
	settings, err := arch.ReadPair(source)
	if errors.Is(err, arch.ErrUnsupported) {
		return newForeignPlan(source, recipe, err)
	} else if err != nil {
		return nil, err
	}
	d := settings.Text.Width
	p := &Plan{Recipe: recipe, SourceWidth: d, Width: d, Notes: slices.Clone(source.Notes), float: source.Clone()}
	p.dropHead()
	if settings.Vision != nil {
		p.float.Vision = settings.Vision.Canonical(p.float.Vision)
	}
	if err := errors.Join(p.setImageSize(settings.Vision), p.narrowVisionFFN(settings.Vision), p.chooseTypes(settings.Text)); err != nil {
		return nil, err
	}
	if err := p.fitVisionFFN(settings); err != nil {
		return nil, err
	}

	n := (d + blocks.MaxBlockLen - 1) / blocks.MaxBlockLen * blocks.MaxBlockLen
	growth := float64(n-d) / float64(d)
	wouldHelp := !settings.Text.Family().SquareAttention &&
		slices.ContainsFunc(p.Files[0].Tensors, func(e Entry) bool { return e.Shape[0] == d && e.Asked != e.Stored })
	switch {
	case n > d && (recipe.Widen == WidenAlways || recipe.Widen == WidenAuto && wouldHelp && growth <= maxAutomaticGrowth):
		if p.float, err = Widen(p.float, n); err != nil {
			return nil, err
		}
		if p.Width, err = n, p.chooseTypes(settings.Text); err != nil {
			return nil, err
		}
		p.notef("The model is widened from %d to %d, which changes no output, so that blocks of 256 fit its rows.", d, n)
	case recipe.Widen == WidenAuto && wouldHelp:
		p.notef(`Widening from %d to %d would add %.0f%% more weights, so it is not done. A recipe can force it with widen = "always".`, d, n, 100*growth)
	}
	return p, p.finish()
}

// newForeignPlan chooses types for an architecture that blvq cannot run, and so cannot transform.
func newForeignPlan(source *gguf.Pair, recipe Recipe, reason error) (*Plan, error) {
	if recipe.Widen == WidenAlways || recipe.IsLossy() || recipe.ImageSize > 0 {
		return nil, fmt.Errorf("%w for widening, tying, pruning or another image size", reason)
	}
	metadata := source.Text.Metadata
	count := func(key string) int {
		n, _ := metadata.Lookup(metadata.String("general.architecture") + "." + key).(uint32)
		return int(n)
	}
	text := arch.Text{Layers: count("block_count"), Heads: count("attention.head_count")}
	text.KVHeads = cmp.Or(count("attention.head_count_kv"), text.Heads, 1)
	p := &Plan{Recipe: recipe, Notes: slices.Clone(source.Notes), float: source.Clone(), isForeign: true}
	if err := p.chooseTypes(text); err != nil {
		return nil, err
	}
	return p, p.finish()
}

func (p *Plan) finish() (err error) {
	p.noteSubstitutes()
	for i, model := range p.Apply(nil, nil, [PairIDBytes]byte{}).Models() {
		if p.Files[i].Bytes, err = model.FileSize(); err != nil {
			return err
		}
	}
	return nil
}

// Bytes is the size of all files together.
func (p *Plan) Bytes() (total int64) {
	for _, f := range p.Files {
		total += f.Bytes
	}
	return total
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) setImageSize(vision *arch.Vision) error {
	switch size := p.Recipe.ImageSize; {
	case vision == nil && size > 0:
		return errors.New("an image size was given for a model that has no vision tower")
	case vision == nil:
		return nil
	case size > 0 && size < vision.TileSize:
		return fmt.Errorf("image size %d is less than one tile of %d pixels", size, vision.TileSize)
	}
	tiling := imaging.Tiling{TileSize: vision.TileSize, LongestEdge: cmp.Or(p.Recipe.ImageSize, vision.LongestEdge)}
	if snug := tiling.Snug(); snug != tiling && !p.Recipe.isConversion {
		p.notef("Image size %d is stored as %d, because llama.cpp's rounding would give a 12-megapixel photo %d encoder passes in place of %d.",
			tiling.LongestEdge, snug.LongestEdge, tiling.Passes(), snug.Passes())
		tiling = snug
	}
	if p.Passes = tiling.Passes(); tiling.LongestEdge == vision.LongestEdge {
		return nil
	}
	vision.LongestEdge = tiling.LongestEdge
	vision.Store(&p.float.Vision.Metadata)
	return vision.Check()
}

func (p *Plan) chooseTypes(text arch.Text) error {
	recipe, err := p.Recipe.compile()
	if err != nil {
		return fmt.Errorf("recipe %s: %w", p.Recipe.Name, err)
	}
	p.Files = nil
	for i, model := range p.float.Models() {
		file := &File{base: []*blocks.Type{recipe.text, recipe.mmproj}[i]}
		for _, t := range model.Tensors {
			if !t.Type.IsFloat() {
				return fmt.Errorf("tensor %s is already quantized, as %s: start from a float model", t.Name, t.Type)
			}
			asked, isRuled := blocks.F32, false
			if arch.IsMatrix(t.Name, t.Shape) {
				names := []string{t.Name}
				if t.Name == arch.TokenEmbedding && t == arch.HeadOf(model) {
					names = append(names, arch.Head)
				}
				ruled := recipe.typeOf(text, names)
				asked, isRuled = cmp.Or(ruled, file.base), ruled != nil
			}
			stored := fitting(asked, t.Columns())
			file.Tensors = append(file.Tensors, Entry{t.Name, t.Shape, asked, stored, int64(t.RowCount()) * int64(stored.Bytes(t.Columns())), isRuled})
		}
		p.Files = append(p.Files, file)
	}
	for _, rule := range recipe.rules {
		if !rule.matched && p.isForeign && rule.isBuiltin {
			p.notef("The recipe's rule for %s matches no matrix of this architecture.", rule.Match)
		} else if !rule.matched {
			return fmt.Errorf("pattern %q matches no matrix; it must match a whole name, such as attn_q, blk.0.ffn_down or v.blk.*.ffn_up", rule.Match)
		}
	}
	return nil
}

// typeOf returns nil if no rule applies.
func (r *compiledRecipe) typeOf(text arch.Text, names []string) (t *blocks.Type) {
	// Going backwards lets the first rule win, while every rule learns whether it matches anything.
	for _, rule := range slices.Backward(r.rules) {
		if rule.applies(text, names...) {
			t = rule.typ
		}
	}
	return t
}

func fitting(asked *blocks.Type, columns int) *blocks.Type {
	for _, t := range []*blocks.Type{asked, substitutes[asked]} {
		if t != nil && t.Fits(columns) {
			return t
		}
	}
	return blocks.F16
}

func (p *Plan) noteSubstitutes() {
	type substitution struct {
		asked, stored *blocks.Type
		columns       int
	}
	var order []substitution
	counts := map[substitution]int{}
	for _, f := range p.Files {
		for _, e := range f.Tensors {
			if s := (substitution{e.Asked, e.Stored, e.Shape[0]}); e.Asked != e.Stored {
				if counts[s]++; counts[s] == 1 {
					order = append(order, s)
				}
			}
		}
	}
	for _, s := range order {
		p.notef("%s is stored in place of %s (tensors: %d), because a row of %d is no multiple of %d.",
			s.stored, s.asked, counts[s], s.columns, s.asked.BlockLen)
	}
}
