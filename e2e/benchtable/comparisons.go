package main

// comparison is a row of the table. ours and theirs are keys of figures.
type comparison struct {
	what, ours   string
	peer, theirs string
}

func comparisons() []comparison {
	const bare, controllerGen, makeBundle = "bare etcd and API server", "controller-gen, twice", "`make bundle`"
	all := []comparison{
		{"A rehearsal", "Rehearse whole-s", bare, "Rehearse bare-s"},
		{"A rehearsal in one install mode", "Rehearse one-mode-s", bare, "Rehearse bare-s"},
		{"A rehearsal of plain manifests", "Rehearse manifests-s", bare, "Rehearse bare-s"},
		{"A rehearsal through Helm", "Rehearse helm-s", bare, "Rehearse bare-s"},
		{"A rehearsal", "RehearseBesideARealCluster sandbox-s", "a real cluster", "RehearseBesideARealCluster real-s"},
		{"The median deep trial", "Deep trial-s", bare, "Deep bare-s"},
		{"A long campaign's last quarter: a trial", "LongCampaign quarter4-s", "its first quarter", "LongCampaign quarter1-s"},
		{"A long campaign's last quarter: memory", "LongCampaign quarter4-MB", "its first quarter", "LongCampaign quarter1-MB"},
		{"`catalog check` of a community repository", "Gate/whole check-s", "operator-sdk, on each bundle", "Gate/whole peer-s"},
		{"`catalog check` of one submission", "Gate/submission check-s", "`bundle validate`", "Gate/submission validate-s"},
		{"From nothing to 20 Ready pods", "PodsBesideARealCluster sandbox-s", "a real cluster", "PodsBesideARealCluster real-s"},
		{"A pod of a 400 MB image", "ContainerStart large-s", "one of 3 MB", "ContainerStart small-s"},
		{"`cluster up`", "ClusterUp up-s", bare, "ClusterUp bare-s"},
		{"`dev`, from a save to a reconcile", "Dev save-s", "`go build`", "Dev build-s"},
		{"`generate` after an edit", "Generate edited-s", controllerGen, "Generate peer-s"},
		{"`generate` with no change", "Generate unchanged-s", controllerGen, "Generate peer-s"},
		{"`generate bundle` after an edit", "GenerateBundle edited-s", makeBundle, "GenerateBundle peer-s"},
		{"`generate bundle` with no change", "GenerateBundle unchanged-s", makeBundle, "GenerateBundle peer-s"},
		{"`generate bundle` with an empty cache", "GenerateBundle first-s", makeBundle, "GenerateBundle peer-s"},
		{"A script that makes two objects", "JKStart script-s", "`node -e 0`", "JKStart node-s"},
		{"`set-labels` on 10,000 Deployments", "FunctionBesideKustomize slipway-s", "kustomize", "FunctionBesideKustomize kustomize-s"},
		{"`set-labels`, for each of 100,000", "FunctionScaling/100000 built-in-µs/object", "each of 1,000", "FunctionScaling/1000 built-in-µs/object"},
		{"A script, for each of 100,000", "FunctionScaling/100000 script-µs/object", "each of 1,000", "FunctionScaling/1000 script-µs/object"},
		{"50 CRDs, at client-go's rate limit", "CRDs/default-config bootstrap-s", "one by one", "CRDs/default-config sequential-s"},
		{"50 CRDs, with no rate limit", "CRDs/no-rate-limit bootstrap-s", "one by one", "CRDs/no-rate-limit sequential-s"},
	}
	for _, c := range []struct{ name, bench string }{
		{"5,000 bundles as JSON", "json-400"}, {"5,000 bundles as YAML", "yaml-400"},
		{"50,000 bundles as JSON", "json-4000"}, {"50,000 bundles as YAML", "yaml-4000"},
	} {
		beside := func(what, unit string) comparison {
			return comparison{c.name + ": " + what, "Catalog/" + c.bench + " slipway-" + unit, "opm", "Catalog/" + c.bench + " opm-" + unit}
		}
		all = append(all, beside("`validate`", "validate-s"), beside("its memory", "validate-MB"), beside("first answer", "serve-s"), beside("its memory", "serve-MB"))
	}
	return all
}
