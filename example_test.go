package blvq_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"blvq"
	"blvq/verify"
)

// scratchFolder returns a new folder, and the function that removes it.
func scratchFolder() (string, func()) {
	dir, err := os.MkdirTemp("", "blvq-example")
	if err != nil {
		log.Panic(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }
}

// quickBuild stands in for a build that was made earlier.
func quickBuild(dir string) {
	_, err := blvq.Build(context.Background(), blvq.BuildOptions{
		Model:       blvq.ModelOptions{Model: "testdata/tiny-smolvlm"},
		Layout:      blvq.LayoutOptions{Method: "nearest"},
		Calibration: blvq.CalibrationOptions{MaxCaptions: 24},
		SkipVerify:  true,
		Output:      dir,
	})
	if err != nil {
		log.Panic(err)
	}
}

func ExampleBuild() {
	dir, remove := scratchFolder()
	defer remove()

	result, err := blvq.Build(context.Background(), blvq.BuildOptions{
		Model:       blvq.ModelOptions{Model: "testdata/tiny-smolvlm"},
		Layout:      blvq.LayoutOptions{Recipe: "q4_k_m", Method: "nearest"}, // the default method is slower and better
		Calibration: blvq.CalibrationOptions{MaxCaptions: 24},
		Gate: blvq.GateOptions{
			Suite:  verify.SuiteOptions{Samples: 5},
			Budget: &verify.Budget{Max: map[string]float64{"size": 2e6, "text_kl": 0.05}},
		},
		Output: dir,
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Report.Name, result.Report.Verdict)
	// Output: tiny-smolvlm-q4_k_m pass
}

func ExamplePlan() {
	for _, recipe := range []string{"q4_0", "q8_0"} {
		plan, err := blvq.Plan(context.Background(), blvq.ModelOptions{Model: "testdata/tiny-smolvlm"}, blvq.LayoutOptions{Recipe: recipe})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %.1f MB\n", recipe, float64(plan.Bytes())/1e6)
	}
	// Output:
	// q4_0: 1.3 MB
	// q8_0: 1.9 MB
}

// A missed budget is a verdict, not an error.
func ExampleVerify() {
	dir, remove := scratchFolder()
	defer remove()
	quickBuild(dir)

	build, err := blvq.FindBuild(dir, "")
	if err != nil {
		log.Panic(err)
	}
	comparison, err := blvq.Verify(context.Background(), blvq.VerifyOptions{
		Reference: blvq.ModelOptions{Model: "testdata/tiny-smolvlm"},
		Gate: blvq.GateOptions{
			Suite:  verify.SuiteOptions{Samples: 5},
			Budget: &verify.Budget{Max: map[string]float64{"size": 1e6}},
		},
	}, build)
	if err != nil {
		log.Panic(err)
	}
	for _, judgement := range comparison.Reports[0].Judgements {
		if judgement.Verdict != verify.Pass {
			fmt.Println(judgement.Metric, judgement.Verdict)
		}
	}
	// Output: size fail
}

func ExampleCompare() {
	comparison, err := blvq.Compare(context.Background(), blvq.CompareOptions{
		Model:       blvq.ModelOptions{Model: "testdata/tiny-smolvlm"},
		Variants:    []blvq.LayoutOptions{{Recipe: "q4_0", Method: "nearest"}, {Recipe: "q8_0", Method: "nearest"}},
		Calibration: blvq.CalibrationOptions{MaxCaptions: 24},
		Gate:        blvq.GateOptions{Suite: verify.SuiteOptions{Samples: 5}},
	})
	if err != nil {
		log.Panic(err)
	}
	small, large := comparison.Reports[0], comparison.Reports[1]
	if large.Metric("text_kl").Value < small.Metric("text_kl").Value {
		fmt.Println(large.Name, "is closer to the float model than", small.Name)
	}
	// Output: q8_0 is closer to the float model than q4_0
}

func ExampleDescribe() {
	description, err := blvq.Describe(context.Background(), blvq.DescribeOptions{
		Model:  blvq.ModelOptions{Model: "testdata/tiny-smolvlm"},
		Images: []string{"testdata/scene.png"},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(description.Text)
	// Output: A waiting room. CAUTION: stairs ahead. A bin is on the left, 2 meters away. The sign says EXIT.
}

// Unpack turns the bundle back into a build folder.
func ExamplePack() {
	dir, remove := scratchFolder()
	defer remove()
	dist := filepath.Join(dir, "dist")
	quickBuild(dist)

	packed, err := blvq.Pack(context.Background(), blvq.PackOptions{Build: dist, Output: filepath.Join(dir, "model.tar.zst")})
	if err != nil {
		log.Panic(err)
	}
	unpacked, err := blvq.Unpack(context.Background(), blvq.UnpackOptions{Bundle: packed.Path, Output: filepath.Join(dir, "phone")})
	if err != nil {
		log.Panic(err)
	}
	for _, file := range unpacked.Manifest.Files {
		fmt.Println(file.Name)
	}
	// Output:
	// tiny-smolvlm-blv.gguf
	// mmproj-tiny-smolvlm-blv.gguf
}
