package layouts

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"blvq/quantizers/blocks"
)

// FitRecipe is where a fit starts unless it is given a recipe: it has no rules.
func FitRecipe() Recipe {
	return Recipe{Name: "fit", Version: recipeVersion, Text: blocks.IQ4_NL.Name, MMProj: blocks.Q8_0.Name, Widen: WidenAuto}
}

// Write writes the recipe as a file that LoadRecipe reads.
func (r *Recipe) Write(w io.Writer) error {
	encoder := toml.NewEncoder(w)
	encoder.Indent = ""
	return encoder.Encode(r)
}

// splitLayer returns a tensor's layer, if it has one, and its name without ".weight" and with N for that layer.
func splitLayer(tensor string) (layer, part string) {
	tensor = strings.TrimSuffix(tensor, ".weight")
	if parts := layerNumber.FindStringSubmatch(tensor); parts != nil {
		return parts[2], parts[1] + "blk.N." + parts[3]
	}
	return "", tensor
}

// recipe spells out a choice of types: each file's commonest, and a rule for each other type of each kind of matrix.
func (m *menu) recipe(chosen []int) Recipe {
	r := m.plan.Recipe
	r.Rules, r.Fit, r.Widen = nil, FitRules{}, WidenNever
	if m.plan.Width > m.plan.SourceWidth {
		r.Widen = WidenAlways
	}
	counts := []map[*blocks.Type]int{{}, {}}
	for i, it := range m.items {
		counts[it.file][it.types[chosen[i]]]++
	}
	commonest := func(file int) string {
		return slices.MaxFunc(blocks.Supported, func(a, b *blocks.Type) int { return cmp.Compare(counts[file][a], counts[file][b]) }).Name
	}
	if r.Text = commonest(0); len(m.plan.Files) > 1 {
		r.MMProj = commonest(1)
	}

	layers, all := map[Rule][]string{}, map[string]int{}
	for i, it := range m.items {
		layer, part := splitLayer(it.Name)
		all[part]++
		if rule := (Rule{Match: part, Type: it.types[chosen[i]].Name}); rule.Type != commonest(it.file) {
			if layers[rule] = append(layers[rule], layer); len(layers[rule]) == 1 {
				r.Rules = append(r.Rules, rule)
			}
		}
	}
	for i, rule := range r.Rules {
		pattern := "*"
		if len(layers[rule]) < all[rule.Match] {
			pattern = "(" + strings.Join(layers[rule], "|") + ")"
		}
		r.Rules[i].Match = strings.Replace(rule.Match, "N", pattern, 1)
	}
	return r
}
