// Package picture checks the images that users upload.
package picture

import (
	"encoding/base64"
	"mime"
	"slices"
	"strings"
)

// MediaTypes are the formats that are accepted. None of them can carry a script.
var MediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// MediaType returns a declared type without its case and parameters, and whether it is accepted.
func MediaType(declared string) (mediaType string, ok bool) {
	mediaType, _, _ = mime.ParseMediaType(declared)
	return mediaType, slices.Contains(MediaTypes, mediaType)
}

// Decode reads base64, padded or not, and wrapped in lines or not.
func Decode(encoded string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n "))
}
