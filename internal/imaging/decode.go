package imaging

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/bep/imagemeta"
	"golang.org/x/image/webp"

	"blvq/internal/bounded"
)

const (
	maxFileBytes = 500_000_000
	// maxMegapixels bounds the memory that a small file can claim through its header.
	maxMegapixels = 256
	// maxSide, which is also JPEG's, bounds the tables of resizing: they grow with a side, however thin the picture is.
	maxSide = 65_535
)

type format struct {
	name string
	// signature is how a file begins; ? stands for any byte.
	signature  string
	readHeader func(io.Reader) (image.Config, error)
	readPixels func(io.Reader) (image.Image, error)
	toRGB      func(image.Image) *Image
	container  imagemeta.ImageFormat
}

var formats = []format{
	{"JPEG", "\xff\xd8", jpeg.DecodeConfig, jpeg.Decode, FromImage, imagemeta.JPEG},
	{"PNG", "\x89PNG\r\n\x1a\n", png.DecodeConfig, png.Decode, FromImage, imagemeta.PNG},
	{"WebP", "RIFF????WEBP", webp.DecodeConfig, webp.Decode, fromWebP, imagemeta.WebP},
}

// Open decodes the file at path. See Decode.
func Open(path string) (*Image, error) {
	data, err := bounded.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading image: %w", err)
	}
	picture, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return picture, nil
}

// Decode reads a JPEG, PNG or WebP picture of at most 256 megapixels and turns it upright as its EXIF orientation says.
func Decode(data []byte) (*Image, error) {
	for _, f := range formats {
		if f.matches(data) {
			return f.decode(data)
		}
	}
	return nil, errors.New("not a supported image: the supported formats are JPEG, PNG and WebP")
}

func (f format) matches(data []byte) bool {
	if len(data) < len(f.signature) {
		return false
	}
	for i, want := range []byte(f.signature) {
		if want != '?' && data[i] != want {
			return false
		}
	}
	return true
}

func (f format) decode(data []byte) (*Image, error) {
	header, err := f.readHeader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s header: %w", f.name, err)
	}
	if err := checkSize(f.name+" image", header.Width, header.Height); err != nil {
		return nil, err
	}
	decoded, err := f.readPixels(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("cannot decode the %s image: %w", f.name, err)
	}
	if decoded.Bounds().Empty() {
		return nil, fmt.Errorf("%s image has no pixels", f.name)
	}
	return readOrientation(data, f.container).apply(f.toRGB(decoded)), nil
}

func checkSize(what string, width, height int) error {
	if int64(width)*int64(height) > maxMegapixels*1_000_000 {
		return fmt.Errorf("%s of %d x %d pixels exceeds the limit of %d megapixels: scale it down", what, width, height, maxMegapixels)
	}
	if max(width, height) > maxSide {
		return fmt.Errorf("%s of %d x %d pixels exceeds the limit of %d on a side: scale it down", what, width, height, maxSide)
	}
	return nil
}

// fromWebP gives lossy pictures their own matrix: the decoder returns them as the type that elsewhere means full range.
func fromWebP(src image.Image) *Image {
	switch src := src.(type) {
	case *image.YCbCr:
		return fromYCbCr(src, limitedRange)
	case *image.NYCbCrA:
		return fromYCbCr(&src.YCbCr, limitedRange)
	}
	return FromImage(src)
}
