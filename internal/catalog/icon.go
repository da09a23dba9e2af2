package catalog

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// ReadIcon returns the picture in a file, whose content tells its type.
func ReadIcon(path string) (*Icon, error) {
	data, err := manifest.ReadBytes(path)
	if err != nil {
		return nil, manifest.Unreadable(path, err)
	}
	mediaType := http.DetectContentType(data)
	if text := bytes.TrimSpace(manifest.Normalize(data)); bytes.HasPrefix(text, []byte("<")) && bytes.Contains(text, []byte("<svg")) && bytes.HasSuffix(text, []byte("svg>")) {
		mediaType = "image/svg+xml"
	}
	if !strings.HasPrefix(mediaType, "image/") {
		return nil, finding.Reject(finding.Listing, finding.Position{File: path}, "the icon is not a picture, but "+mediaType, "name a PNG or an SVG file")
	}
	return &Icon{Data: data, MediaType: mediaType}, nil
}
