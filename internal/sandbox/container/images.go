package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// idleImages is how many images stay unpacked that no container uses.
const idleImages = 8

// images unpacks each image once, however many containers run it.
type images struct {
	dir string
	ids userns.Range

	mu       sync.Mutex
	byDigest map[v1.Hash]*Image
	// idle are those that no container uses, the longest unused first.
	idle []*Image
}

// Image is an image that containers can be started from, until it is closed.
type Image struct {
	content v1.Image
	// from is nil where each container gets files of its own.
	from   *images
	digest v1.Hash
	// users is guarded by the mutex of from.
	users int

	mu sync.Mutex
	// dir holds its trees, of which first is there once it is open.
	dir   string
	first *tree
	// forUser has a tree for each user and group, where only one ID is mapped.
	forUser map[[2]int]*tree
}

func (all *images) open(content v1.Image) (*Image, error) {
	digest, err := content.Digest()
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	i := all.byDigest[digest]
	if i == nil {
		i = &Image{content: content, from: all, digest: digest, forUser: map[[2]int]*tree{}}
		all.byDigest[digest] = i
	}
	i.users++
	all.idle = slices.DeleteFunc(all.idle, func(other *Image) bool { return other == i })
	all.mu.Unlock()

	if err := i.unpackFirst(content); err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

func (i *Image) unpackFirst(content v1.Image) (err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.content = content // an earlier one may be read from a name that is gone
	if i.first != nil {
		return nil
	}
	if err := os.MkdirAll(i.from.dir, 0o700); err != nil {
		return err
	}
	if i.dir, err = os.MkdirTemp(i.from.dir, "image"); err != nil {
		return err
	}
	first, err := applyLayers(content, filepath.Join(i.dir, "first"))
	if err == nil && i.from.ids.IsWide() {
		err = first.own(i.from.ids)
		first.headers = nil // which take much memory, and are not needed again
	}
	if err != nil {
		return errors.Join(err, workdir.RemoveAll(i.dir))
	}
	i.first = first
	return nil
}

// Files returns the directory that has the image's files, as a user would find them. Nothing may write to it.
func (i *Image) Files(uid, gid int) (dir string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.from == nil {
		return "", errors.New("without isolation, no image can be a volume")
	}
	if i.from.ids.IsWide() {
		return i.first.dir, nil
	}
	user := [2]int{uid, gid}
	if t := i.forUser[user]; t != nil {
		return t.dir, nil
	}
	t := i.first
	if len(i.forUser) > 0 {
		if t, err = applyLayers(i.content, filepath.Join(i.dir, fmt.Sprintf("%d-%d", uid, gid))); err != nil {
			return "", err
		}
	}
	i.forUser[user] = t
	return t.dir, t.openTo(uid, gid)
}

// maxAccountFile is the most that is read of a file such as /etc/passwd.
const maxAccountFile = 1 << 20

// Text returns one of the image's small files, or "" if it has none or is not unpacked.
func (i *Image) Text(name string) string {
	if i.first == nil {
		return ""
	}
	path, err := securejoin.SecureJoin(i.first.dir, name)
	if info, missing := os.Stat(path); err != nil || missing != nil || info.Size() > maxAccountFile {
		return ""
	}
	text, _ := os.ReadFile(path) // a directory has none
	return string(text)
}

// Close lets the image's files go, once no container has used them for long.
func (i *Image) Close() {
	all := i.from
	if all == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if i.users--; i.users == 0 {
		all.idle = append(all.idle, i)
	}
	if len(all.idle) > idleImages {
		oldest := all.idle[0]
		all.idle = all.idle[1:]
		delete(all.byDigest, oldest.digest)
		go func() { _ = workdir.RemoveAll(oldest.dir) }() // what stays goes with the sandbox
	}
}
