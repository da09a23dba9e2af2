package image

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

const caBundle = "/etc/ssl/certs/ca-certificates.crt"

// baseLayer is what a static Go program expects of a system, as distroless/static has it:
// CA roots, time zones, a user and /tmp.
func baseLayer(ctx context.Context, compress bool) (v1.Layer, error) {
	t := tree{}
	t.add("tmp", entry{kind: tar.TypeDir, mode: 0o1777})
	t.addAccount(recipe.NonRoot)

	var roots bytes.Buffer
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say "trusted until"
			roots.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	t.addFile(caBundle, 0o644, roots.Bytes())

	if err := addTimeZones(ctx, t); err != nil {
		return nil, err
	}
	return t.layer(compress)
}

// addAccount gives a user a name and a home, beside root.
func (t tree) addAccount(user recipe.User) {
	passwd, group := "root:x:0:0:root:/root:/sbin/nologin\n", "root:x:0:\n"
	if user.UID != 0 {
		passwd += fmt.Sprintf("nonroot:x:%d:%d:nonroot:%s:/sbin/nologin\n", user.UID, user.GID, homeOf(user))
	}
	if user.GID != 0 {
		group += fmt.Sprintf("nonroot:x:%d:\n", user.GID)
	}
	t.add(homeOf(user), entry{kind: tar.TypeDir, mode: 0o700, owner: user})
	t.addFile("etc/passwd", 0o644, []byte(passwd))
	t.addFile("etc/group", 0o644, []byte(group))
}

func homeOf(user recipe.User) string {
	switch user {
	case recipe.NonRoot:
		return "/home/nonroot"
	case recipe.User{GID: user.GID}:
		return "/root"
	}
	return "/home/user"
}

func addTimeZones(ctx context.Context, t tree) error {
	goroot, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return gotool.Module{Dir: "."}.Explain(ctx, err, "")
	}
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return fmt.Errorf("reading Go's time zones: %w", err)
	}
	defer zones.Close()
	for _, zone := range zones.File {
		data, err := fs.ReadFile(zones, zone.Name)
		if err != nil {
			return fmt.Errorf("reading Go's time zones: %w", err)
		}
		t.addFile("usr/share/zoneinfo/"+zone.Name, 0o644, data)
	}
	return nil
}
