package image

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"runtime/debug"
	"strings"
	"time"
)

// SBOMPath is where a release image lists what its programs were compiled from, as SPDX 2.3.
const SBOMPath = "/usr/share/sbom/image.spdx.json"

type spdxDocument struct {
	Version       string             `json:"spdxVersion"`
	License       string             `json:"dataLicense"`
	ID            string             `json:"SPDXID"`
	Name          string             `json:"name"`
	Namespace     string             `json:"documentNamespace"`
	Creation      spdxCreation       `json:"creationInfo"`
	Packages      []spdxPackage      `json:"packages"`
	Relationships []spdxRelationship `json:"relationships"`
}

type spdxCreation struct {
	Created  time.Time `json:"created"`
	Creators []string  `json:"creators"`
}

type spdxPackage struct {
	ID         string          `json:"SPDXID"`
	Name       string          `json:"name"`
	Version    string          `json:"versionInfo,omitempty"`
	Download   string          `json:"downloadLocation"`
	Analyzed   bool            `json:"filesAnalyzed"`
	References []spdxReference `json:"externalRefs"`
}

type spdxReference struct {
	Category string `json:"referenceCategory"`
	Type     string `json:"referenceType"`
	Locator  string `json:"referenceLocator"`
}

type spdxRelationship struct {
	From string `json:"spdxElementId"`
	Type string `json:"relationshipType"`
	To   string `json:"relatedSpdxElement"`
}

func sbom(programs []*debug.BuildInfo, created time.Time) ([]byte, error) {
	d := spdxDocument{
		Version: "SPDX-2.3", License: "CC0-1.0", ID: "SPDXRef-DOCUMENT", Name: mainModule(programs[0]),
		Creation: spdxCreation{created, []string{"Tool: slipway"}},
	}
	ids := map[string]string{}
	relate := func(from, relation, module, version string) string {
		purl := "pkg:golang/" + module
		if version != "" && version != "(devel)" {
			purl += "@" + url.QueryEscape(version)
		} else {
			version = ""
		}
		if ids[purl] == "" {
			ids[purl] = fmt.Sprint("SPDXRef-Package-", len(ids))
			d.Packages = append(d.Packages, spdxPackage{ids[purl], module, version, "NOASSERTION", false, []spdxReference{{"PACKAGE-MANAGER", "purl", purl}}})
		}
		d.Relationships = append(d.Relationships, spdxRelationship{from, relation, ids[purl]})
		return ids[purl]
	}
	for _, program := range programs {
		main := relate(d.ID, "DESCRIBES", mainModule(program), program.Main.Version)
		relate(main, "DEPENDS_ON", "stdlib", strings.TrimPrefix(program.GoVersion, "go"))
		for _, module := range program.Deps {
			if module.Replace != nil && !strings.HasPrefix(module.Replace.Path, ".") && !strings.HasPrefix(module.Replace.Path, "/") {
				module = module.Replace
			}
			relate(main, "DEPENDS_ON", module.Path, module.Version)
		}
	}
	d.Namespace = fmt.Sprintf("https://spdx.org/spdxdocs/slipway-%x", sha256.Sum256(fmt.Append(nil, d)))
	return json.MarshalIndent(d, "", "  ")
}

// mainModule names a program. One that was built from a list of files has its module among its dependencies.
func mainModule(program *debug.BuildInfo) string {
	for _, module := range program.Deps {
		if program.Main.Path == "" && module.Version == "(devel)" {
			return module.Path
		}
	}
	if program.Main.Path == "" {
		return program.Path
	}
	return program.Main.Path
}
