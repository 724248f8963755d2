package conversation

import (
	"encoding/base64"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/acp"
	"fountain/internal/fault"
	"fountain/internal/store/db"
)

// The limits of a prompt.
const (
	MaxPromptBytes = 1 << 20
	MaxImageBytes  = 10 << 20
	MaxImages      = 20
	// MaxRequestBytes bounds a request that carries a prompt, its images in base64 included.
	MaxRequestBytes = 64 << 20
)

// ImageTypes are the media types of the images that a prompt may carry.
var ImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Input is a prompt that has been checked. The zero Input is no prompt.
type Input struct {
	// Queue and Steer are as in client.Prompt.
	Queue, Steer bool

	text   string
	images []acp.Image
}

// ParseInput checks a prompt and decodes its images. It takes long enough to
// belong outside a transaction.
func ParseInput(text string, images []client.Image) (Input, error) {
	if len(text) > MaxPromptBytes {
		return Input{}, fault.New(fault.Invalid, "invalid_prompt",
			"The prompt has %d bytes, and the limit is %d. Put long material in a file or a repository.", len(text), MaxPromptBytes)
	}
	if len(images) > MaxImages {
		return Input{}, badImage("A prompt takes at most %d images.", MaxImages)
	}
	var in Input
	if strings.TrimSpace(text) != "" {
		in.text = db.Text(text)
	}
	for i, image := range images {
		if !slices.Contains(ImageTypes, image.MediaType) {
			return Input{}, badImage("The media_type of image %d must be one of %s.", i, strings.Join(ImageTypes, ", "))
		}
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(image.Data, "=\r\n"))
		switch {
		case err != nil || len(data) == 0:
			return Input{}, badImage("The data of image %d must be base64, with no data: prefix.", i)
		case len(data) > MaxImageBytes:
			return Input{}, badImage("Image %d is larger than %d MiB.", i, MaxImageBytes>>20)
		}
		in.images = append(in.images, acp.Image{MediaType: image.MediaType, Data: data})
	}
	return in, nil
}

// ParsePrompt is ParseInput for a prompt that may wait or steer.
func ParsePrompt(prompt client.Prompt) (Input, error) {
	in, err := ParseInput(prompt.Prompt, prompt.Images)
	in.Queue, in.Steer = prompt.Queue, prompt.Steer
	return in, err
}

func badImage(format string, args ...any) error {
	return fault.New(fault.BadRequest, "invalid_images", format, args...)
}

func (in Input) isEmpty() bool { return in.text == "" && len(in.images) == 0 }
