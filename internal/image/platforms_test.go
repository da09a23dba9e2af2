package image_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestPlatformsAreTheSameHoweverTheyAreListed(t *testing.T) {
	for _, list := range []string{"linux/arm64,linux/amd64", "linux/amd64, linux/arm64", "linux/amd64,linux/arm64, linux/amd64"} {
		platforms, err := image.ParsePlatforms(strings.Split(list, ","))
		testenv.Must(t, err)
		if got := fmt.Sprint(platforms); got != "[linux/amd64 linux/arm64]" {
			t.Errorf("%q gives %s", list, got)
		}
	}
}
