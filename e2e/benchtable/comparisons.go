package main

// comparison is a row of the table. ours and theirs are keys of figures, and target is the highest ratio that we aim for.
type comparison struct {
	what, ours   string
	peer, theirs string
	target       float64
}

func comparisons() []comparison {
	const bare, controllerGen, makeBundle = "bare etcd and API server", "controller-gen, twice", "`make bundle`"
	all := []comparison{
		{"A rehearsal", "Rehearse whole-s", bare, "Rehearse bare-s", 6},
		{"A rehearsal in one install mode", "Rehearse one-mode-s", bare, "Rehearse bare-s", 4.5},
		{"A rehearsal of plain manifests", "Rehearse manifests-s", bare, "Rehearse bare-s", 4},
		{"A rehearsal through Helm", "Rehearse helm-s", bare, "Rehearse bare-s", 4},
		{"A rehearsal", "RehearseBesideARealCluster sandbox-s", "a real cluster", "RehearseBesideARealCluster real-s", 0.2},
		{"From nothing to 20 Ready pods", "PodsBesideARealCluster sandbox-s", "a real cluster", "PodsBesideARealCluster real-s", 0.5},
		{"A pod of a 400 MB image", "ContainerStart large-s", "one of 3 MB", "ContainerStart small-s", 1.2},
		{"`cluster up`", "ClusterUp up-s", bare, "ClusterUp bare-s", 2},
		{"`dev`, from a save to a reconcile", "Dev save-s", "`go build`", "Dev build-s", 1.5},
		{"`generate` after an edit", "Generate edited-s", controllerGen, "Generate peer-s", 0.6},
		{"`generate` with no change", "Generate unchanged-s", controllerGen, "Generate peer-s", 0.1},
		{"`generate bundle` after an edit", "GenerateBundle edited-s", makeBundle, "GenerateBundle peer-s", 0.3},
		{"`generate bundle` with no change", "GenerateBundle unchanged-s", makeBundle, "GenerateBundle peer-s", 0.3},
		{"`generate bundle` with an empty cache", "GenerateBundle first-s", makeBundle, "GenerateBundle peer-s", 0.3},
		{"A script that makes two objects", "JKStart script-s", "`node -e 0`", "JKStart node-s", 2},
		{"`set-labels` on 10,000 Deployments", "FunctionBesideKustomize slipway-s", "kustomize", "FunctionBesideKustomize kustomize-s", 1.0 / 3},
		{"`set-labels`, for each of 100,000", "FunctionScaling/100000 built-in-µs/object", "each of 1,000", "FunctionScaling/1000 built-in-µs/object", 1},
		{"A script, for each of 100,000", "FunctionScaling/100000 script-µs/object", "each of 1,000", "FunctionScaling/1000 script-µs/object", 1},
		{"50 CRDs, at client-go's rate limit", "CRDs/default-config bootstrap-s", "one by one", "CRDs/default-config sequential-s", 0.5},
		{"50 CRDs, with no rate limit", "CRDs/no-rate-limit bootstrap-s", "one by one", "CRDs/no-rate-limit sequential-s", 0.5},
	}
	for _, c := range []struct {
		name, bench string
		validate    float64
	}{
		{"5,000 bundles as JSON", "json-400", 0.2}, {"5,000 bundles as YAML", "yaml-400", 0.4},
		{"50,000 bundles as JSON", "json-4000", 0.2}, {"50,000 bundles as YAML", "yaml-4000", 0.4},
	} {
		beside := func(what, unit string, target float64) comparison {
			return comparison{c.name + ": " + what, "Catalog/" + c.bench + " slipway-" + unit, "opm", "Catalog/" + c.bench + " opm-" + unit, target}
		}
		all = append(all, beside("`validate`", "validate-s", c.validate), beside("its memory", "validate-MB", 0.25),
			beside("first answer", "serve-s", 0.1), beside("its memory", "serve-MB", 0.25))
	}
	return all
}
