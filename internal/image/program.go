package image

import (
	"archive/tar"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// WithProgram returns an image to publish that has a static program in /bin under several names,
// and files for it in a layer of their own. Any user can run and read them.
func WithProgram(platform v1.Platform, program []byte, names []string, files map[string][]byte, config v1.Config) (img v1.Image, err error) {
	system := tree{}
	system.add("tmp", entry{kind: tar.TypeDir, mode: 0o1777})
	system.addFile("bin/"+names[0], 0o755, program)
	for _, name := range names[1:] {
		system.add("bin/"+name, entry{kind: tar.TypeSymlink, mode: 0o777, data: []byte(names[0])})
	}
	return publishable(platform, system, files, config)
}

// WithPrograms is WithProgram for several static programs, by their names.
func WithPrograms(platform v1.Platform, programs, files map[string][]byte, config v1.Config) (v1.Image, error) {
	system := tree{}
	for name, program := range programs {
		system.addFile("bin/"+name, 0o755, program)
	}
	return publishable(platform, system, files, config)
}

func publishable(platform v1.Platform, system tree, files map[string][]byte, config v1.Config) (img v1.Image, err error) {
	img = emptyImage()
	for _, content := range []tree{system, treeOf(files)} {
		layer, err := content.layer(true)
		if err != nil {
			return nil, err
		}
		if img, err = extend(img, layer, platform, time.Time{}, func(c *v1.Config) { *c = config }); err != nil {
			return nil, err
		}
	}
	return img, nil
}
