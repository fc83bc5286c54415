// Package layouts decides how a pair is stored: recipes, the plan that applies one to a model, and the exact
// transforms that let more types fit.
package layouts

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"blvq/internal/dataset"
	"blvq/quantizers/blocks"
)

// DefaultRecipe names the recipe that is used when none is chosen.
const DefaultRecipe = "blv"

const recipeVersion = 1

// When to widen the residual stream to a multiple of 256.
const (
	WidenAuto   = "auto" // if a type needs it and it is cheap
	WidenAlways = "always"
	WidenNever  = "never"
)

// A Recipe says which type each matrix should have.
type Recipe struct {
	Name    string `toml:"-" json:"name"`
	Version int    `toml:"version" json:"version"`
	// Text and MMProj are the types of the matrices that no rule matches.
	Text   string `toml:"text" json:"text"`
	MMProj string `toml:"mmproj" json:"mmproj"`
	Widen  string `toml:"widen" json:"widen"`
	// TieHead makes one matrix of the token embedding and the head.
	TieHead bool `toml:"tie_head,omitempty" json:"tie_head,omitempty"`
	// VisionFFN, if set, is the number of FFN units that each layer of the tower keeps.
	VisionFFN []int `toml:"vision_ffn,omitempty" json:"vision_ffn,omitempty"`
	// ImageSize, if set, replaces the long side to which photos are scaled before tiling.
	ImageSize int      `toml:"image_size,omitzero" json:"image_size,omitempty"`
	Fit       FitRules `toml:"fit,omitempty" json:"fit,omitzero"`
	// Rules are tried in order, and the first that applies wins.
	Rules []Rule `toml:"tensors" json:"tensors,omitempty"`

	// isConversion keeps the source's settings as they are.
	isConversion bool
}

//go:embed recipes/*.toml
var builtinRecipes embed.FS

// RecipeNames lists the built-in recipes.
func RecipeNames() (names []string) {
	files, _ := fs.Glob(builtinRecipes, "recipes/*.toml") // the pattern is well formed
	for _, file := range files {
		names = append(names, stem(file))
	}
	return names
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// LoadRecipe returns the built-in recipe of that name, or else reads a TOML file.
func LoadRecipe(nameOrPath string) (Recipe, error) {
	builtin, err := builtinRecipes.ReadFile("recipes/" + strings.ToLower(nameOrPath) + ".toml")
	name, text := strings.ToLower(nameOrPath), string(builtin)
	if err != nil {
		name = stem(nameOrPath)
		text, err = dataset.ReadTOML(nameOrPath)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Recipe{}, fmt.Errorf("recipe %q is neither a file nor one of %s", nameOrPath, strings.Join(RecipeNames(), ", "))
	}
	if err != nil {
		return Recipe{}, err
	}

	r := Recipe{Name: name, Version: recipeVersion, MMProj: blocks.Q8_0.Name, Widen: WidenAuto}
	metadata, err := toml.Decode(text, &r)
	if unknown := metadata.Undecoded(); err == nil && len(unknown) > 0 {
		err = fmt.Errorf("unknown key %s", unknown[0])
	}
	for i := range r.Rules {
		r.Rules[i].isBuiltin = builtin != nil
	}
	if err == nil {
		_, err = r.compile()
	}
	if err != nil {
		return Recipe{}, fmt.Errorf("recipe %s: %w", nameOrPath, err)
	}
	return r, nil
}

// FloatRecipe stores every matrix as F16, BF16 or F32.
func FloatRecipe(typeName string) (Recipe, error) {
	t, err := blocks.Parse(typeName)
	if err != nil || !t.IsFloat() {
		return Recipe{}, fmt.Errorf("type %q is not one of f16, bf16, f32", typeName)
	}
	return Recipe{Name: strings.ToLower(t.Name), Version: recipeVersion, Text: t.Name, MMProj: t.Name, Widen: WidenNever, isConversion: true}, nil
}

// IsLossy reports whether the recipe takes weights away, which only method feedback can make up for.
func (r *Recipe) IsLossy() bool { return r.TieHead || len(r.VisionFFN) > 0 }

// Override puts rules of the form PATTERN=TYPE before the recipe's own.
func (r *Recipe) Override(overrides ...string) error {
	var rules []Rule
	for _, override := range overrides {
		at := strings.LastIndex(override, "=")
		if at < 0 {
			return fmt.Errorf("%q is not of the form PATTERN=TYPE, such as ffn_down=q6_k", override)
		}
		rules = append(rules, Rule{Match: strings.TrimSpace(override[:at]), Type: strings.TrimSpace(override[at+1:])})
	}
	r.Rules = slices.Concat(rules, r.Rules)
	_, err := r.compile()
	return err
}

// A compiledRecipe has its names resolved.
type compiledRecipe struct {
	text, mmproj *blocks.Type
	rules        []*compiledRule
}

func (r *Recipe) compile() (*compiledRecipe, error) {
	switch {
	case r.Version != recipeVersion:
		return nil, fmt.Errorf("it has version %d, and this blvq reads version %d", r.Version, recipeVersion)
	case r.Text == "":
		return nil, errors.New(`it must give the text model's type, such as text = "IQ4_NL"`)
	case !slices.Contains([]string{WidenAuto, WidenAlways, WidenNever}, r.Widen):
		return nil, fmt.Errorf("widen is %q, not auto, always or never", r.Widen)
	case r.ImageSize < 0:
		return nil, fmt.Errorf("the image size cannot be %d", r.ImageSize)
	}
	text, errText := blocks.Parse(r.Text)
	mmproj, errMMProj := blocks.Parse(r.MMProj)
	c, errs := &compiledRecipe{text: text, mmproj: mmproj}, []error{errText, errMMProj}
	for _, rule := range r.Rules {
		compiled, err := rule.compile()
		c.rules, errs = append(c.rules, compiled), append(errs, err)
	}
	return c, errors.Join(errs...)
}
