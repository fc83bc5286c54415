package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"blvq"
	"blvq/imatrix"
)

// A reader completes a sample from a job's output or its product.
type reader func(output string, s *sample) error

var (
	systemInfoLine = regexp.MustCompile(`(system_info: .*\S)`)
	chunksLine     = regexp.MustCompile(`over (\d+) chunks`)
	tokensLine     = regexp.MustCompile(`(\d+) caption tokens`)
	textsField     = regexp.MustCompile(`"texts": (\d+)`)
	tokensField    = regexp.MustCompile(`"tokens": (\d+)`)
	decodedLine    = regexp.MustCompile(`eval time =.*/ +(\d+) runs`)
	tilesLine      = regexp.MustCompile(`encoding mtmd batch, n_chunks = (\d+)`)
	encodedLine    = regexp.MustCompile(`mtmd batch encoding done in ([\d.]+) ms`)
)

func noteOf(pattern *regexp.Regexp, format string) reader {
	return func(output string, s *sample) error {
		match := pattern.FindStringSubmatch(output)
		if match == nil {
			return fmt.Errorf("the output has nothing like `%s`", pattern)
		}
		s.Note = fmt.Sprintf(format, match[1])
		return nil
	}
}

// sumOf adds the number in each match.
func sumOf(pattern *regexp.Regexp, output string) (sum float64, err error) {
	matches := pattern.FindAllStringSubmatch(output, -1)
	if matches == nil {
		return 0, fmt.Errorf("the output has no number like `%s`", pattern)
	}
	for _, match := range matches {
		n, errNumber := strconv.ParseFloat(match[1], 64)
		sum, err = sum+n, errors.Join(err, errNumber)
	}
	return sum, err
}

func chunksOf(pattern *regexp.Regexp) reader {
	return func(output string, s *sample) error {
		chunks, err := sumOf(pattern, output)
		s.Note = fmt.Sprintf("%.0f tokens", chunks*chunkTokens)
		return err
	}
}

// readTiles takes the tower's time alone from llama-mtmd-cli's log.
func readTiles(output string, s *sample) error {
	tiles, errTiles := sumOf(tilesLine, output)
	milliseconds, errTime := sumOf(encodedLine, output)
	s.TileSeconds, s.Note = milliseconds/1000/tiles, fmt.Sprintf("%.0f tiles", tiles)
	return errors.Join(errTiles, errTime)
}

func readPeerReply(output string, s *sample) error {
	decoded, err := sumOf(decodedLine, output)
	err = errors.Join(err, readTiles(output, s))
	s.Note += fmt.Sprintf(", %.0f tokens decoded", decoded)
	return err
}

// stepLine matches what blvq prints as a step starts, and not its notes, which are sentences.
var stepLine = regexp.MustCompile(`(?m)^[A-Z][a-z]+ing\b[^:.\n]*$`)

// readSteps shows whether a build has calibrated again.
func readSteps(output string, s *sample) error {
	s.Note = strings.Join(stepLine.FindAllString(output, -1), "; ")
	return nil
}

// tokensIn counts the tokens behind an importance matrix, a shared opening once for each caption.
func tokensIn(path string) reader {
	return func(_ string, s *sample) error {
		m, err := imatrix.Read(path)
		if err != nil {
			return err
		}
		var tokens float64
		for _, entry := range m.Entries {
			tokens = max(tokens, entry.Count)
		}
		s.Note = fmt.Sprintf("%.0f tokens", tokens)
		return nil
	}
}

// sizeOf notes the text model's size, which differs if the tensor types do.
func sizeOf(path string) reader {
	return func(_ string, s *sample) error {
		build, err := blvq.FindBuild(path, "")
		if err != nil {
			return err
		}
		info, err := os.Stat(build.Model)
		if err == nil {
			s.Note = fmt.Sprintf("%.2f MiB", float64(info.Size())/(1<<20))
		}
		return err
	}
}
