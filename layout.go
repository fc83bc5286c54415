package blvq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"blvq/layouts"
	"blvq/plugins"
	"blvq/quantizers"
)

// LayoutOptions says how a model is stored. The zero value is the default recipe.
type LayoutOptions struct {
	// Recipe is a built-in recipe's name or a TOML file.
	Recipe string
	// TensorTypes are rules of the form PATTERN=TYPE, which outrank the recipe's.
	TensorTypes []string
	// ImageSize, if set, replaces the long side to which photos are scaled before tiling.
	ImageSize int
	// Method names the rounding method. The default is feedback or, where there is no calibration, nearest. Any other name is
	// a plugin's.
	Method string
	// Fit, if set, is a size in bytes for both files, which the types are chosen to fill. Only a recipe's rules hold then.
	Fit int64
}

// A variant is LayoutOptions with its names resolved.
type variant struct {
	recipe layouts.Recipe
	// method is empty until settleMethod, unless the user has named one.
	method string
	// plugin is the method, if that is not built in.
	plugin *plugins.Plugin
	// files holds the recipe, if it is a file.
	files []string
	size  int64 // to fit, or 0
}

// plan returns, for a fit, only a first guess and the means to a better one.
func (v *variant) plan(s *source) (plan *layouts.Plan, fit *layouts.Fit, err error) {
	if err := v.settleMethod(s); err != nil {
		return nil, nil, err
	}
	if v.size == 0 {
		plan, err = layouts.NewPlan(s.Pair, v.recipe)
	} else if fit, err = layouts.NewFit(s.Pair, v.recipe, v.size); err == nil {
		plan, err = fit.Solve(nil)
	}
	return plan, fit, err
}

func (o LayoutOptions) resolve(ctx context.Context, c CalibrationOptions, set *plugins.Set) (v variant, err error) {
	v = variant{method: o.Method, size: o.Fit}
	if v.recipe, err = layouts.LoadRecipe(cmp.Or(o.Recipe, layouts.DefaultRecipe)); err != nil {
		return v, err
	}
	if _, err := os.Stat(o.Recipe); err == nil {
		v.files = []string{o.Recipe}
	}
	if o.Fit != 0 {
		if v.recipe.Name += "-fit"; o.Recipe == "" {
			v.recipe = layouts.FitRecipe()
		}
	}
	v.recipe.ImageSize = cmp.Or(o.ImageSize, v.recipe.ImageSize)
	if c.Imatrix != "" {
		err = v.goWithoutCalibration(errors.New("an importance matrix holds too little for it"))
	}
	if !slices.Contains([]string{"", quantizers.MethodFeedback, quantizers.MethodNearest}, o.Method) {
		err = fmt.Errorf("unknown method %q: choose from %s, %s", o.Method, quantizers.MethodFeedback, quantizers.MethodNearest)
		if set != nil {
			var errPlugin error
			if v.plugin, errPlugin = set.Quantizer(ctx, o.Method); errPlugin != nil {
				return v, errors.Join(err, errPlugin)
			}
			v.method, err = v.plugin.Name, nil
		}
	}
	if cmp.Or(o.Method, quantizers.MethodFeedback) != quantizers.MethodFeedback {
		if o.Fit != 0 {
			err = errors.Join(err, errors.New("fitting a size needs method feedback, whose survey tells where bytes matter"))
		}
		if v.recipe.IsLossy() {
			err = errors.Join(err, fmt.Errorf("recipe %s needs method feedback, whose survey guides tie_head and vision_ffn", v.recipe.Name))
		}
	}
	return v, errors.Join(err, v.recipe.Override(o.TensorTypes...))
}

func (v *variant) goWithoutCalibration(reason error) error {
	if v.recipe.IsLossy() {
		return fmt.Errorf("tie_head and vision_ffn need method feedback, which must calibrate, and %w", reason)
	}
	if v.method == quantizers.MethodFeedback || v.size != 0 {
		return fmt.Errorf("method feedback, which fitting a size also needs, must calibrate, and %w: use method nearest", reason)
	}
	v.method = cmp.Or(v.method, quantizers.MethodNearest)
	return nil
}

// settleMethod chooses the default for a source.
func (v *variant) settleMethod(s *source) error {
	if reason := s.whyForeign(); reason != nil {
		return v.goWithoutCalibration(reason)
	}
	v.method = cmp.Or(v.method, quantizers.MethodFeedback)
	return nil
}

// Plan says which types a build would have, and its exact size. It reads no weights and writes nothing.
func Plan(ctx context.Context, model ModelOptions, layout LayoutOptions) (_ *layouts.Plan, err error) {
	v, err := layout.resolve(ctx, CalibrationOptions{}, model.Plugins)
	if err != nil {
		return nil, err
	}
	s, err := model.openShapes(ctx)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	plan, fit, err := v.plan(s)
	if err == nil && fit != nil {
		plan.Notes = append(plan.Notes, "These types take all weights to matter alike. A build measures where they matter, and chooses others of about this size.")
	}
	return plan, err
}
