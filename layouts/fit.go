package layouts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

// FitRules lift the rules by which types are chosen for a size.
type FitRules struct {
	// SlowTypes also allows the types that llama.cpp has no fast ARM kernel for.
	SlowTypes bool `toml:"slow_types" json:"slow_types,omitempty"`
	// SmallQKV also allows fewer than five bits on the language model's queries, keys and values.
	SmallQKV bool `toml:"small_qkv" json:"small_qkv,omitempty"`
}

// On ARM, llama.cpp repacks these types in the language model. It repacks nothing in the mmproj, and tiles only those.
var fastTypes = [][]*blocks.Type{
	{blocks.Q4_0, blocks.IQ4_NL, blocks.Q4_K, blocks.Q5_K, blocks.Q6_K, blocks.Q8_0, blocks.F16},
	{blocks.Q4_0, blocks.Q8_0, blocks.F16},
}

// A Sensitivity returns the KL that a matrix's rounding adds, for each unit of quantizers.Noise.
type Sensitivity func(tensor string) float64

// A Fit chooses types that fill a size.
type Fit struct {
	source *gguf.Pair
	size   int64
	// menus has the model as it is and, if that is allowed, widened. Each can meet the size.
	menus []*menu
	notes []string
}

// A menu is the types that each matrix of a plan can have.
type menu struct {
	plan  *Plan
	items []item
	// fixedBytes is all that no choice changes.
	fixedBytes int64
}

type item struct {
	Entry
	file  int
	model *gguf.Model
	// types get larger and less noisy.
	types []*blocks.Type
}

func (i item) bytes(t *blocks.Type) int64 {
	return i.model.Aligned(int64(i.Shape[1]) * int64(t.Bytes(i.Shape[0])))
}

// NewFit prepares to choose a type for each matrix that the recipe's rules do not match. It reads no weights.
func NewFit(source *gguf.Pair, recipe Recipe, size int64) (*Fit, error) {
	plans, err := fitPlans(source, recipe)
	if err != nil {
		return nil, err
	}
	// Slow types are let in file by file, the tower last, since it takes most of a frame's time.
	f, least, slowFiles := &Fit{source: source, size: size}, int64(0), 0
	if recipe.Fit.SlowTypes {
		slowFiles = len(source.Models())
	}
	for ; slowFiles <= len(source.Models()); slowFiles++ {
		if least > 0 {
			f.notes = append(f.notes, fmt.Sprintf("The %s also gets types that are slow on ARM, because without them the pair takes %s.",
				[]string{"language model", "vision tower"}[slowFiles-1], describeSize(least)))
		}
		var sizes []int64
		for _, plan := range plans {
			m := newMenu(plan, slowFiles)
			if sizes = append(sizes, m.size(make([]int, len(m.items)))); sizes[len(sizes)-1] <= size {
				f.menus = append(f.menus, m)
			}
		}
		if least = slices.Min(sizes); least <= size {
			return f, nil
		}
	}
	return nil, fmt.Errorf("no build fits in %s: the smallest takes %s", describeSize(size), describeSize(least))
}

func describeSize(bytes int64) string {
	return fmt.Sprintf("%s bytes (%.1f MB, %.1f MiB)", humanize.Comma(bytes), float64(bytes)/1e6, float64(bytes)/(1<<20))
}

// fitPlans returns a plan for each width that the recipe allows.
func fitPlans(source *gguf.Pair, recipe Recipe) ([]*Plan, error) {
	recipe.Text, recipe.MMProj = blocks.Q6_K.Name, blocks.Q8_0.Name // Q6_K asks for widening
	plan, err := NewPlan(source, recipe)
	if err != nil || recipe.Widen != WidenAuto || plan.Width == plan.SourceWidth {
		return []*Plan{plan}, err
	}
	recipe.Widen = WidenNever
	plain, err := NewPlan(source, recipe)
	return []*Plan{plain, plan}, err
}

func newMenu(plan *Plan, slowFiles int) *menu {
	m := &menu{plan: plan, fixedBytes: plan.Bytes()}
	for file, f := range plan.Files {
		for _, e := range f.Tensors {
			if arch.IsMatrix(e.Name, e.Shape) {
				it := item{Entry: e, file: file, model: plan.float.Models()[file]}
				it.types = it.choices(plan, file < slowFiles)
				m.items, m.fixedBytes = append(m.items, it), m.fixedBytes-it.bytes(e.Stored)
			}
		}
	}
	return m
}

func (i item) choices(plan *Plan, allowSlow bool) (types []*blocks.Type) {
	if i.isRuled {
		return []*blocks.Type{i.Stored}
	}
	// Looking a row up takes no time, and the connector sees few rows.
	isTimeless := i.Name == arch.Connector || i.Name == arch.TokenEmbedding && plan.TypeOf(arch.Head) != nil
	_, part := splitLayer(i.Name)
	isProtected := !plan.Recipe.Fit.SmallQKV && slices.Contains([]string{arch.Query, arch.Key, arch.Value}, strings.TrimPrefix(part, "blk.N."))
	for _, t := range blocks.Supported {
		isAllowed := slices.Contains(fastTypes[i.file], t) || (allowSlow || isTimeless) && !t.IsFloat()
		if isAllowed && t.Fits(i.Shape[0]) && (!isProtected || 8*t.BlockBytes > 5*t.BlockLen) {
			types = append(types, t)
		}
	}
	slices.SortStableFunc(types, func(a, b *blocks.Type) int {
		return cmp.Or(cmp.Compare(i.bytes(a), i.bytes(b)), cmp.Compare(quantizers.Noise(a), quantizers.Noise(b)))
	})
	better := types[:1]
	for _, t := range types[1:] {
		if quantizers.Noise(t) < quantizers.Noise(better[len(better)-1]) {
			better = append(better, t)
		}
	}
	return better
}

// size is that of the pair in which each item has the type at the chosen index.
func (m *menu) size(chosen []int) int64 {
	size := m.fixedBytes
	for i, it := range m.items {
		size += it.bytes(it.types[chosen[i]])
	}
	return size
}

// Solve returns the plan of least KL. Its recipe gives the same types without a fit. A nil sensitivity takes all
// weights to matter alike.
func (f *Fit) Solve(sensitivity Sensitivity) (*Plan, error) {
	var best Recipe
	var least float64
	for i, m := range f.menus {
		chosen, loss := m.fill(f.size, sensitivity)
		if i == 0 || loss < least {
			best, least = m.recipe(chosen), loss
		}
	}
	plan, err := NewPlan(f.source, best)
	if err != nil {
		return nil, err
	}
	if plan.Notes = append(plan.Notes, f.notes...); sensitivity != nil {
		plan.notef("The chosen types take %s. On data like the calibration's, the survey expects a KL of about %.2g.", describeSize(plan.Bytes()), least)
	}
	return plan, nil
}

// fill starts from the smallest types, and keeps taking the step that fits and gains most for each byte.
func (m *menu) fill(size int64, sensitivity Sensitivity) (chosen []int, loss float64) {
	chosen = make([]int, len(m.items))
	weights := make([]float64, len(m.items))
	for i, it := range m.items {
		if weights[i] = float64(it.Shape[0] * it.Shape[1]); sensitivity != nil {
			weights[i] = sensitivity(it.Name) + 1e-12
			if m.plan.TiesHead && it.Name == arch.TokenEmbedding {
				weights[i] += sensitivity(arch.Head)
			}
		}
	}
	for left := size - m.size(chosen); ; {
		best, to, price, worth := -1, 0, int64(0), 0.0
		for i, it := range m.items {
			now := it.types[chosen[i]]
			for j := chosen[i] + 1; j < len(it.types); j++ {
				bytes := it.bytes(it.types[j]) - it.bytes(now)
				if gain := weights[i] * (quantizers.Noise(now) - quantizers.Noise(it.types[j])) / float64(bytes); bytes <= left && gain > worth {
					best, to, price, worth = i, j, bytes, gain
				}
			}
		}
		if best < 0 {
			break
		}
		chosen[best], left = to, left-price
	}
	for i, it := range m.items {
		loss += weights[i] * quantizers.Noise(it.types[chosen[i]])
	}
	return chosen, loss
}
