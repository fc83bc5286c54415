// Package dataset supplies the captions, photos, videos and drawn scenes on which models are calibrated and measured.
package dataset

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"blvq/internal/bounded"
)

// DefaultPrompt is the question that a build is calibrated and measured on, unless the user has another.
const DefaultPrompt = "Describe the scene for a blind person."

// ReadText reads a file of UTF-8, or of UTF-16 with a byte order mark.
func ReadText(path string) (string, error) { return readText(path, bounded.MaxDocument) }

func readText(path string, limit int64) (string, error) {
	data, err := bounded.ReadFile(path, limit)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

func decodeText(path string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || slices.Contains(data, 0) || !utf8.Valid(data) {
		return "", fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	}
	return string(data), nil
}

// Digest identifies a sample by its content, in 64 bits.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return shorten(sum[:])
}

func shorten(sum []byte) string { return hex.EncodeToString(sum[:8]) }

// TextDigest is Digest for a caption, whatever its case and spacing.
func TextDigest(text string) string { return Digest([]byte(strings.ToLower(tidy(text)))) }

func permutation(n int) []int { return rand.New(rand.NewPCG(1, 1)).Perm(n) }

// Choose returns at most n of the items, in their order. The choice is random, and the same on every run.
func Choose[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	indices := permutation(len(items))[:n]
	slices.Sort(indices)
	chosen := make([]T, n)
	for i, index := range indices {
		chosen[i] = items[index]
	}
	return chosen
}

// Shuffled returns the items in a random order, the same on every run.
func Shuffled[T any](items []T) (shuffled []T) {
	for _, index := range permutation(len(items)) {
		shuffled = append(shuffled, items[index])
	}
	return shuffled
}
