package blvq

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"blvq/imatrix"
	"blvq/internal/calibrate"
	"blvq/internal/dataset"
	"blvq/progress"
)

// Defaults of CalibrationOptions.
const (
	DefaultPrompt      = dataset.DefaultPrompt
	DefaultMaxCaptions = 500
	DefaultMaxImages   = 16
)

// CalibrationOptions says what a model is calibrated on. The zero value uses built-in captions and drawn scenes.
type CalibrationOptions struct {
	// Captions is a caption file. Without Images, the pictures that it names are looked for beside it.
	Captions string
	// CaptionColumn names the column or key that holds the captions, where the file leaves that in doubt.
	CaptionColumn string
	// Images is a folder of photos and videos.
	Images string
	// MaxCaptions and MaxImages are the sizes of the seeded samples that are taken from more.
	MaxCaptions, MaxImages int
	// Prompt is the user's turn that each caption answers, and that the model is asked about each picture.
	Prompt string
	// Imatrix is a file from blvq or llama-imatrix, which is used in place of calibrating.
	Imatrix string
}

// A calibration is its options' files, read and checked.
type calibration struct {
	CalibrationOptions
	data     calibrate.Data
	datasets []string
	// shotDigests go with data.Shots, and spareShots counts those that were not chosen.
	shotDigests []string
	spareShots  int
	given       *imatrix.Matrix
}

func (o CalibrationOptions) read(report progress.Reporter) (c *calibration, err error) {
	c = &calibration{CalibrationOptions: o}
	switch {
	case o.MaxCaptions < 0 || o.MaxImages < 0:
		return nil, errors.New("the numbers of captions and of images must be positive")
	case o.Imatrix != "" && o.Captions+o.Images != "":
		return nil, errors.New("give either data to calibrate on or a finished importance matrix, not both; photos to measure on go in --eval-images")
	case o.CaptionColumn != "" && o.Captions+o.Images == "":
		return nil, errors.New("a caption column is named, but no captions to calibrate on")
	case o.Imatrix != "":
		if c.given, err = imatrix.Read(o.Imatrix); err != nil {
			return nil, err
		}
		for i, path := range c.given.Datasets { // llama-imatrix records the path that it was given
			c.given.Datasets[i] = path[strings.LastIndexAny(path, `/\`)+1:]
		}
		return c, nil
	}
	captions, err := dataset.ReadCaptions(o.Captions, o.CaptionColumn, dataset.Calibration)
	if err != nil {
		return nil, err
	}
	if o.Captions != "" {
		report.Notef("%s.", captions.Summary())
	}
	limit := cmp.Or(o.MaxCaptions, DefaultMaxCaptions)
	if len(captions.Texts) > limit {
		report.Notef("Calibrating on a seeded sample of %d captions; --max-captions changes that.", limit)
	}
	c.datasets = []string{captions.Name}
	c.data = calibrate.Data{Prompt: cmp.Or(o.Prompt, DefaultPrompt), Captions: dataset.Choose(captions.Texts, limit), AllCaptions: o.MaxCaptions > 0,
		Pictures: cmp.Or(o.MaxImages, DefaultMaxImages)}
	return c, c.readShots(captions, report)
}

func (c *calibration) readShots(captions *dataset.Captions, report progress.Reporter) error {
	all, notes, err := dataset.FindShots(c.Images, captions)
	if err != nil || len(all) == 0 {
		return err
	}
	for _, note := range notes {
		report.Notef("%s", note)
	}
	frames := 0
	for _, shot := range all {
		frames += shot.MaxFrames()
	}
	for _, shot := range dataset.Choose(all, max(1, c.data.Pictures*len(all)/frames)) {
		digest, err := shot.Digest()
		if err := errors.Join(err, shot.Check()); err != nil {
			return err
		}
		if !slices.Contains(c.shotDigests, digest) {
			c.data.Shots, c.shotDigests = append(c.data.Shots, shot), append(c.shotDigests, digest)
		}
	}
	if c.spareShots = len(all) - len(c.data.Shots); c.spareShots > 0 {
		report.Notef("Calibrating on %d of the %d photos and clips; --max-images changes that.", len(c.data.Shots), len(all))
	}
	if c.Images != "" {
		c.datasets = append(c.datasets, filepath.Base(c.Images))
	}
	return nil
}

// credit records in m every sample that it may have come from, so that none is later used to judge.
func (c *calibration) credit(m *imatrix.Matrix) *imatrix.Matrix {
	digests, captions := slices.Clone(c.shotDigests), slices.Clone(c.data.Captions)
	for _, shot := range c.data.Shots {
		captions = append(captions, shot.Captions...)
	}
	for _, caption := range captions {
		digests = append(digests, dataset.TextDigest(caption))
	}
	slices.Sort(digests)
	m.Datasets, m.Samples = c.datasets, slices.Compact(digests)
	return m
}

// forGate returns a gate's options with the calibration's prompt and, unless it has its own, the photos that are left.
func (c *calibration) forGate(o GateOptions, report progress.Reporter) GateOptions {
	o.Suite.Prompt, o.Suite.Seen = cmp.Or(o.Suite.Prompt, c.Prompt), c.shotDigests
	if o.Suite.Images == "" && c.Images != "" {
		if c.spareShots == 0 {
			report.Notef("Every photo is calibrated on, so none is left to measure on: lower --max-images, or give others.")
		} else {
			o.Suite.Images = c.Images
		}
	}
	return o
}
