package verify

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"blvq/internal/arch"
	"blvq/internal/dataset"
	"blvq/internal/engine"
	"blvq/internal/tokenizer"
	"blvq/layouts"
	"blvq/layouts/gguf"
)

// checkAgainst checks that a build is the reference in everything but its weights.
func (c *candidate) checkAgainst(reference *Reference, model *engine.Model) bool {
	r := c.report
	if c.Manifest != nil && reference.Digest != "" && c.Manifest.Source.SHA256 != reference.Digest {
		r.notef("The reference is not, byte for byte, the source that this build was made from (%s).", c.Manifest.Source.Name)
	}
	r.check("metadata", "Sizes, rotary settings and image settings are the reference's.", c.compareSettings(reference))
	ours, theirs := c.model.Tokenizer, model.Tokenizer
	if r.check("tokenizer", "The tokenizer gives the reference's ids.", compareTokenizers(ours, theirs)) {
		r.check("template", "The chat template gives the reference's prompt.", compareTemplates(ours, theirs))
	}
	return r.intact()
}

func (c *candidate) compareSettings(reference *Reference) error {
	pair := reference.Pair
	want, err := arch.ReadPair(pair)
	if err != nil {
		return err
	}
	if from, _ := c.pair.Text.Metadata.Lookup(layouts.SourceWidthKey).(uint32); int(from) == want.Text.Width && want.Text.Width < c.model.Text.Width {
		if pair, err = layouts.Widen(pair, c.model.Text.Width); err != nil {
			return err
		}
		if want, err = arch.ReadPair(pair); err != nil {
			return err
		}
	}
	// A build may shorten the context and choose its image size.
	want.Text.Context = c.model.Text.Context
	differences := differingFields("", c.model.Text.Text, want.Text)
	difference, err := compareRopeScaling(c.pair.Text, pair.Text)
	if err != nil {
		return err
	}
	differences = append(differences, difference...)
	if vision := c.model.Vision; vision != nil {
		if want.Vision == nil {
			return errors.New("the build has an mmproj and the reference has none: give it with --reference-mmproj")
		}
		if layouts.SourceFFN(c.pair.Vision) == want.Vision.FFN {
			want.Vision.FFN = max(vision.FFN, want.Vision.FFN)
		}
		// Converters disagree on the tower's epsilon, whose effect the measurements include, as they do that of pruning.
		want.Vision.LongestEdge, want.Vision.NormEpsilon, want.Vision.KeptUnits = vision.LongestEdge, vision.NormEpsilon, vision.KeptUnits
		differences = append(differences, differingFields("vision ", vision.Vision, *want.Vision)...)
	}
	if len(differences) > 0 {
		return errors.New(strings.Join(differences, "; "))
	}
	return nil
}

func compareRopeScaling(ours, theirs *gguf.Model) (differences []string, err error) {
	a, b := ours.Tensor(arch.RopeDivisors), theirs.Tensor(arch.RopeDivisors)
	if a == nil && b == nil {
		return nil, nil
	}
	if a == nil || b == nil {
		return []string{"only one of them scales its rotary frequencies"}, nil
	}
	got, errGot := a.Floats()
	want, errWant := b.Floats()
	// Converters compute the divisors in different precisions.
	if !slices.EqualFunc(got, want, func(x, y float32) bool { return math.Abs(float64(x/y-1)) < 1e-4 }) {
		differences = []string{"they scale their rotary frequencies differently"}
	}
	return differences, errors.Join(errGot, errWant)
}

func differingFields(prefix string, got, want any) (differences []string) {
	for field, value := range reflect.ValueOf(got).Fields() {
		other := reflect.ValueOf(want).FieldByIndex(field.Index)
		isClose := value.CanFloat() && math.Abs(value.Float()-other.Float()) <= 1e-6*math.Abs(other.Float())
		if !isClose && !reflect.DeepEqual(value.Interface(), other.Interface()) {
			differences = append(differences, fmt.Sprintf("%s%s is %v, and %v in the reference", prefix, field.Name, value, other))
		}
	}
	return differences
}

// compareTokenizers goes by behaviour, since converters name the same rules differently.
func compareTokenizers(ours, theirs *tokenizer.Tokenizer) error {
	for id, token := range theirs.Tokens {
		if id >= len(ours.Tokens) || ours.Tokens[id] != token && theirs.Types[id] != tokenizer.Unused {
			return fmt.Errorf("token %d is not the reference's %q", id, token)
		}
	}
	if !theirs.Stops(int32(ours.EOS)) || theirs.EOS != tokenizer.None && !ours.Stops(int32(theirs.EOS)) {
		return fmt.Errorf("EOS is token %d, and %d in the reference", ours.EOS, theirs.EOS)
	}
	text := strings.Join(dataset.BuiltinCaptions(dataset.Evaluation).Texts, "\n")
	got, errGot := ours.Encode(text)
	want, errWant := theirs.Encode(text)
	if err := errors.Join(errGot, errWant); err != nil || slices.Equal(got, want) {
		return err
	}
	at := min(engine.CommonPrefix(got, want), len(want)-1)
	return fmt.Errorf("it splits %q differently from the reference", theirs.Decode(want[max(at-2, 0):min(at+3, len(want))]))
}

func compareTemplates(ours, theirs *tokenizer.Tokenizer) error {
	got, errGot := ours.Prompt(dataset.DefaultPrompt, nil)
	want, errWant := theirs.Prompt(dataset.DefaultPrompt, nil)
	if err := errors.Join(errGot, errWant); err != nil || slices.Equal(got, want) {
		return err
	}
	return fmt.Errorf("a prompt becomes tokens %v, and %v in the reference", got, want)
}
