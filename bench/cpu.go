package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/cpu"
)

var modelNameLine = regexp.MustCompile(`model name\s*: (.+)`)

func cpuName() string {
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := modelNameLine.FindSubmatch(info); match != nil {
			return string(match[1])
		}
	} else if name, err := exec.Command("sysctl", "-n", "machdep.cpu.brand_string").Output(); err == nil {
		return strings.TrimSpace(string(name))
	}
	return runtime.GOARCH
}

// vectorFeatures lists what a peer must use on this CPU, by llama.cpp's names.
func vectorFeatures() (features []string) {
	if cpu.X86.HasAVX2 { // every CPU with AVX2 has the other two
		features = append(features, "AVX2", "FMA", "F16C")
	}
	if cpu.X86.HasAVX512F {
		features = append(features, "AVX512")
	}
	if runtime.GOARCH == "arm64" {
		features = append(features, "NEON")
	}
	return features
}

// missingFeatures reads a system_info line. llama.cpp leaves out what it lacks, and ik_llama.cpp prints a 0.
func missingFeatures(systemInfo string, wanted []string) (missing []string) {
	for _, feature := range wanted {
		if !strings.Contains(systemInfo, " "+feature+" = 1") {
			missing = append(missing, feature)
		}
	}
	return missing
}
