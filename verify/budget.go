package verify

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"blvq/internal/dataset"
	"blvq/plugins/sdk"
)

const budgetVersion = 1

// downloadSize is the one key under [max] that is not a metric: a bundle is made after its build's report.
const downloadSize = "download_size"

// A Budget is the limits that a user has stated, by metric name. Default limits apply to metrics that it leaves out.
type Budget struct {
	Max, Min map[string]float64
	// MaxKL, if set, limits text_kl and, for a build that has an mmproj, image_kl. It outranks Max.
	MaxKL *float64
	// MaxRegression bounds how much worse a metric may be than in a baseline report.
	MaxRegression map[string]Margin
	// RequirePhotos makes a verdict that was reached without photos inconclusive.
	RequirePhotos bool
	// MaxDownload, if set, limits the bytes of a bundle. It is judged when one is packed, and plays no part in Run.
	MaxDownload *float64
}

// A Margin is an amount in a metric's unit or, if Relative, a share of the baseline's value.
type Margin struct {
	Amount   float64
	Relative bool
}

// defaultMax is far above what sound 4-bit builds reach, and far below what broken ones do.
var defaultMax = map[string]float64{"text_kl": 0.25, "image_kl": 0.25, "hazards_dropped": 0.75, "sides_swapped": 0.5, "empty_replies": 0.25}

// ReadBudget reads a TOML file.
func ReadBudget(path string) (*Budget, error) {
	text, err := dataset.ReadTOML(path)
	if err != nil {
		return nil, err
	}
	b, err := parseBudget(text)
	if err == nil && b.IsEmpty() && b.MaxDownload == nil {
		err = errors.New("it states no limit")
	}
	if err != nil {
		return nil, fmt.Errorf("budget %s: %w", path, err)
	}
	return b, nil
}

func parseBudget(text string) (*Budget, error) {
	file := struct {
		Version       int            `toml:"version"`
		RequirePhotos bool           `toml:"require_photos"`
		Max           map[string]any `toml:"max"`
		Min           map[string]any `toml:"min"`
		MaxRegression map[string]any `toml:"max_regression"`
	}{Version: budgetVersion}
	metadata, err := toml.Decode(text, &file)
	if err != nil {
		return nil, err
	}
	if unknown := metadata.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown key %s; limits go under [max], [min] or [max_regression]", unknown[0])
	}
	if file.Version != budgetVersion {
		return nil, fmt.Errorf("it has version %d, and this blvq reads version %d", file.Version, budgetVersion)
	}
	b := &Budget{RequirePhotos: file.RequirePhotos}
	setMax := func(metric, limit string) error {
		if metric == downloadSize {
			return b.SetMaxDownload(limit)
		}
		return b.SetMax(metric, limit)
	}
	var errs []error
	for _, table := range []struct {
		name   string
		values map[string]any
		set    func(metric, text string) error
	}{{"max", file.Max, setMax}, {"min", file.Min, b.SetMin}, {"max_regression", file.MaxRegression, b.SetMaxRegression}} {
		// The decoder takes any value for a map, and leaves the map empty.
		if kind := metadata.Type(table.name); kind != "" && kind != "Hash" {
			errs = append(errs, fmt.Errorf("%s must be a table of metrics, under [%[1]s]", table.name))
		}
		for _, metric := range slices.Sorted(maps.Keys(table.values)) {
			value := table.values[metric]
			if number, ok := value.(float64); ok {
				value = strconv.FormatFloat(number, 'f', -1, 64)
			}
			errs = append(errs, table.set(metric, fmt.Sprint(value)))
		}
	}
	return b, errors.Join(errs...)
}

// SetMax states an upper limit, written as a number, a size or a percentage.
func (b *Budget) SetMax(metric, limit string) error { return setLimit(&b.Max, metric, limit) }

// SetMaxKL sets MaxKL.
func (b *Budget) SetMaxKL(limit string) error {
	value, err := Number.Parse(limit)
	b.MaxKL = &value
	return err
}

// SetMaxDownload sets MaxDownload.
func (b *Budget) SetMaxDownload(limit string) error {
	value, err := Bytes.Parse(limit)
	b.MaxDownload = &value
	return err
}

// SetMin states a lower limit.
func (b *Budget) SetMin(metric, limit string) error { return setLimit(&b.Min, metric, limit) }

// SetMaxRegression states how much worse than the baseline a metric may be. A percentage is of the baseline's value.
func (b *Budget) SetMaxRegression(metric, margin string) error {
	d, err := knownMetric(metric)
	if err != nil {
		return err
	}
	unit, relative := d.unit, strings.HasSuffix(strings.TrimSpace(margin), "%")
	if relative {
		unit, margin = Number, strings.TrimSuffix(strings.TrimSpace(margin), "%")
	}
	amount, err := unit.Parse(margin)
	if err != nil || amount < 0 {
		return errors.Join(fmt.Errorf("%s: the margin must be zero or more", metric), err)
	}
	if relative {
		amount /= 100
	}
	if b.MaxRegression == nil {
		b.MaxRegression = map[string]Margin{}
	}
	b.MaxRegression[metric] = Margin{amount, relative}
	return nil
}

func setLimit(limits *map[string]float64, metric, text string) error {
	d, err := knownMetric(metric)
	if err != nil {
		return err
	}
	limit, err := d.unit.Parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", metric, err)
	}
	if *limits == nil {
		*limits = map[string]float64{}
	}
	(*limits)[metric] = limit
	return nil
}

func knownMetric(name string) (*definition, error) {
	if d := findDefinition(name); d != nil {
		return d, nil
	}
	if name == downloadSize {
		return nil, fmt.Errorf("only blvq pack judges %s: state it under [max] in a budget file, or as pack's --max-size", name)
	}
	var names []string
	for _, d := range definitions {
		names = append(names, d.name)
	}
	return nil, fmt.Errorf("unknown metric %q: choose from %s", name, strings.Join(names, ", "))
}

// Check reports whether the budget names only known metrics, and has a baseline if and only if it needs one.
func (b *Budget) Check(baseline *Report) error {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(b.Max)), slices.Collect(maps.Keys(b.Min)), slices.Collect(maps.Keys(b.MaxRegression))) {
		if _, err := knownMetric(name); err != nil {
			return err
		}
	}
	switch {
	case len(b.MaxRegression) > 0 && baseline == nil:
		return errors.New("the budget limits regressions, so it needs an earlier report: give --baseline")
	case len(b.MaxRegression) == 0 && baseline != nil:
		return errors.New("a baseline needs limits to go with it: give --max-regression, such as text_kl=10%")
	}
	return nil
}

// IsEmpty reports whether nothing is stated for Run to judge.
func (b *Budget) IsEmpty() bool {
	return b == nil || len(b.Max)+len(b.Min)+len(b.MaxRegression) == 0 && !b.NeedsReference()
}

// NeedsReference reports whether anything is stated that the files' sizes cannot settle.
func (b *Budget) NeedsReference() bool {
	if b == nil {
		return false
	}
	return slices.ContainsFunc(b.metrics(), func(name string) bool { return strings.HasPrefix(name, sdk.MetricPrefix) }) ||
		b.RequirePhotos || b.MaxKL != nil || slices.ContainsFunc(definitions, func(d definition) bool { return d.group != "Size" && b.states(d.name) })
}

// metrics lists the names that have a limit.
func (b *Budget) metrics() []string {
	return slices.Concat(slices.Sorted(maps.Keys(b.Max)), slices.Sorted(maps.Keys(b.Min)), slices.Sorted(maps.Keys(b.MaxRegression)))
}

func (b *Budget) states(metric string) bool {
	_, hasMax := b.Max[metric]
	_, hasMin := b.Min[metric]
	_, hasRegression := b.MaxRegression[metric]
	return hasMax || hasMin || hasRegression
}
