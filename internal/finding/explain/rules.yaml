# After a change, run go generate to rewrite docs/rules.md.
- title: How releases break
  rules:
  - rule: data-loss
    summary: An upgrade or a conversion takes something that users cannot get back
    cause: 'It is an error if an upgrade deletes or replaces a claim, a sample or a CRD, moves a sample''s pods to other claims, replaces or removes a generated credential, or changes what a user wrote in a sample. So is a value that is lost on the way to the stored version and back. It is a warning if only a client of another version would lose it, if `helm uninstall` would delete a CRD, or if the operator replaces a custom resource that it made itself. These are no faults: a workload that is made again on the same claims, a Secret that gains a key, a renewed certificate, rendered configuration, and a new default.'
    example: A StatefulSet's claim template is renamed, so its pods start on empty volumes.
    cure: Keep the names of claims and Secrets, generate a credential only when there is none, and convert each field in both directions.
  - rule: regression
    summary: What was healthy under the earlier release is not under the new one
    cause: 'It is an error if a sample''s pods stop running, a workload has fewer ready pods, a Service loses its endpoints, a condition such as `Ready` stops being True, or a status is no longer written. One such sample fails the release. It is a warning if a Service is deleted, or a default number of replicas is lowered. Where the sandbox may be the cause, the verdict is `incomplete`.'
    example: The operand is given a flag that it does not know, and exits.
    cure: Correct the operator. The finding has the operand's log, or the fields that differ.
  - rule: leftover
    summary: Something stays behind after an upgrade or an uninstall
    cause: 'It is an error if an old workload runs on beside its renamed successor, if `kubectl apply` leaves an old Deployment or webhook at work, or if an uninstall leaves a webhook configuration or an APIService that points at nothing and blocks others. Any other workload or cluster-wide object that the operator made and left is a warning. As info: the claims, Secrets and other objects that stay.'
    example: The operator registers its own webhook for pods, and nothing removes that.
    cure: Delete what earlier releases made, and give each object an owner or ship it with the release.
  - rule: divergence
    summary: An upgraded cluster differs from a fresh one
    cause: For the same sample, the operands after the upgrade are not those of a fresh install. It is a warning, with the difference.
    example: A new security setting is applied only when the Deployment is created.
    cure: Have the operator update what exists, and delete what it no longer makes.
  - rule: role-ref
    summary: A binding's role has changed, or does not exist
    cause: A `roleRef` is immutable, so a change is an error. A binding to a role that neither the release nor a cluster has is a warning.
    example: A role is renamed, and its binding keeps its name.
    cure: Give the binding a new name too, or correct the role's name.
  - rule: host-port
    summary: A rolling update needs a port of the node twice
    cause: The Deployment listens on the host's network or on a `hostPort`, and starts a new pod before it stops the old one. With no spare node, the update never completes. It is a warning.
    example: '`hostNetwork: true` with the default strategy.'
    cure: Use the strategy `Recreate`.
  - rule: network-policy
    summary: A NetworkPolicy shuts the API server out of a webhook
    cause: The API server is no pod, so no selector admits it. It is a warning, since the sandbox enforces no policy.
    example: The webhook's port is open only to the namespace `kube-system`.
    cure: Add an ingress rule for the container's port that has no `from`.
  - rule: disruption-budget
    summary: A disruption budget lets no pod go
    cause: A budget of the operator or of its operands allows no eviction even when all pods are Ready, so their nodes cannot be drained. It is a warning.
    example: '`minAvailable: 1` for one replica.'
    cure: 'Set `maxUnavailable: 1`, or run more replicas.'
  - rule: image
    summary: An image is missing, or is not the one released
    cause: 'It is an error if an image cannot be found or loaded, or if `--online` shows that its registry does not have it. It is a warning if its registry has been retired or refuses a rehearsal''s push, or if the manager''s tag is still the previous release''s version. As info: which image stood for another.'
    example: A sidecar from `gcr.io/kubebuilder/kube-rbac-proxy`.
    cure: Correct the name or tag, or push the image before the release.
  - rule: owner-rbac
    summary: An owner reference lacks its permission
    cause: OpenShift lets an account set `blockOwnerDeletion` only if it may update the owner's `finalizers`. It is an error with `--profile openshift` or for a bundle that names OpenShift versions, and otherwise a warning.
    example: The reconciler calls `SetControllerReference`, and the `/finalizers` marker was deleted.
    cure: Add the marker that the finding gives, and regenerate the manifests.
  - rule: graph
    summary: The upgrade graph strands users, or has the wrong head
    cause: 'It is an error if a channel has no head or several, a cycle, or a stranded entry. It is a warning if opm accepts it but OLM would never upgrade some version, or if a new bundle''s place looks like a slip. As info: which edges were chosen.'
    example: v3 replaces v1, and nothing replaces or skips v2.
    cure: Give every published version a path to the head. `slipway catalog graph` draws them.
  - rule: selector
    summary: The selector of the operator's Deployment has changed
    cause: The field is immutable, so the upgrade never completes.
    example: A newer scaffold adds a label to `selector.matchLabels`.
    cure: Restore the selector, or give the Deployment a new name too.
  - rule: operand-immutable
    summary: An immutable field of an operand has changed
    cause: The new release tries to change a field of an object that the old one created, the API server refuses, and the operator never gets past that. It is a warning if the earlier release was refused too, and no reconcile fails.
    example: A StatefulSet gets another `serviceName`.
    cure: Keep the stored value, or delete the object and create it again.
  - rule: leader
    summary: The rollout deadlocks on leader election
    cause: The new pod is not Ready until it leads, and the old one leads until the new one is Ready.
    example: A readiness check that waits for `mgr.Elected()`.
    cure: Have the check pass without leadership, or give the Deployment the strategy `Recreate`.
  - rule: rbac
    summary: A permission is missing, or in the wrong scope
    cause: It is an error when a cache cannot fill, a write or lease keeps being refused, or the operator stalls or exits over a denial. A denial that it shrugs off is a warning, as are a cluster-wide resource under `permissions` and a chart whose roles lack what the markers ask for.
    example: A ConfigMap is read through the cached client with only `get`, which also needs `list` and `watch`.
    cure: Add the marker that the finding gives. `slipway rbac --write` adds all that are missing.
  - rule: hot-loop
    summary: The operator never stops writing
    cause: It changes one object 15 times or more in 5 seconds, after the samples have had their time to settle. A periodic refresh is far slower.
    example: Each reconcile writes the current time into the status, which causes the next.
    cure: Write only what has changed.
  - rule: panic
    summary: The manager panics
    cause: It is an error whether or not controller-runtime recovers. The position is the first frame in the project.
    example: A new pointer field is used unchecked, and objects stored before the upgrade do not have it.
    cure: Handle every object that the schema allows, or has ever allowed.
  - rule: removed-api
    summary: Kubernetes has removed an API
    cause: It is an error if the bundle holds such an object, or if the operator cannot work without it. A failed write that it shrugs off is a warning.
    example: A watch on `policy/v1beta1` PodDisruptionBudgets.
    cure: Use the version that the finding names.
  - rule: optional-api
    summary: An API is assumed, but not declared
    cause: The operator or its bundle needs an API that the cluster does not serve. It is an error if the need is new, and stops the release where the earlier one worked. Otherwise it is a warning. The sandbox then supplies the API if it can, and the verdict is `incomplete` if the operator cannot go on.
    example: A ServiceMonitor in the bundle, or an unconditional watch on Routes.
    cure: Ask discovery first, or declare the API in the bundle. To rehearse with it, list its CRD under `prerequisites`, or pass `--dependency`.
  - rule: memory
    summary: The memory limit is too low for a real cluster
    cause: The operator caches every Secret or ConfigMap in the cluster, with a limit below 512Mi. It is an estimate, so a warning.
    example: '`Owns(&corev1.Secret{})` with the scaffold''s 128Mi.'
    cure: Give the cache a label selector, watch only metadata, or read them uncached.
  - rule: install-mode
    summary: An install mode is dropped, or cannot work
    cause: Installs in a dropped mode cannot upgrade. OLM takes a conversion webhook only if AllNamespaces is the one supported mode.
    example: 'v2 sets OwnNamespace to `supported: false`.'
    cure: Keep the mode, or publish the release in a new channel.
  - rule: webhook-cert
    summary: A webhook's certificate is not where the process looks
    cause: OLM mounts only `tls.crt` and `tls.key`, in `/tmp/k8s-webhook-server/serving-certs`. It is an error if the manager fails over that. A mounted certificate Secret that nothing in the bundle creates is a warning, and so is a chart that generates a new certificate at each upgrade.
    example: The manager reads `ca.crt`, or keeps a volume that cert-manager used to fill.
    cure: Serve with those two files, and remove the volume.
  - rule: cel
    summary: A CRD's CEL rule could cost too much
    cause: The API server refuses the CRD. Its estimate is that of the Kubernetes in the sandbox, and other versions can differ.
    example: A nested loop over a list with no `maxItems`.
    cure: Bound the lists, maps and strings that the rule reads, with `MaxItems`, `MaxProperties` and `MaxLength` markers.
  - rule: pruned
    summary: The API server silently drops users' fields
    cause: It is an error if a sample loses the metadata of an embedded template, or loses a field in the upgrade. It is a warning if only the schema shows it, or if a sample has a field that its kind never had.
    example: An embedded PodTemplateSpec whose labels vanish.
    cure: Set `generators.embeddedMetadata`, and keep a deprecated field in the schema.
  - rule: stored-version
    summary: A CRD drops a version that was once stored
    cause: 'The version stays in `status.storedVersions`, so OLM refuses the upgrade on any cluster that ever ran that release. Give `--from` for each release of the chain: the last step alone passes.'
    example: v1 stores v1alpha1, v2 stores v1beta1, and v3 removes v1alpha1.
    cure: 'Keep it with `served: false`, until a release has migrated the objects and `status.storedVersions`.'
  - rule: restart
    summary: The upgrade restarts users' workloads
    cause: An operand's pod template changes though no user changed anything. That is often meant, so it is a warning.
    example: The operator's version in a pod label.
    cure: Keep what differs between releases out of the pod template, or accept the finding.
  - rule: finalizer
    summary: An uninstall hangs on a finalizer
    cause: It is an error if a sample that is deleted while the operator runs stays, or if `helm uninstall` removes the operator before it has finalized an object of the chart. It is a warning if users' objects would be stranded so.
    example: The reconciler adds a finalizer, and returns early for an object that is being deleted.
    cure: Remove the finalizer once the clean-up is done, also if there is nothing to clean up.
  - rule: size
    summary: A bundle, a chart or a CRD is too large
    cause: OLM unpacks at most 1 MiB of compressed manifests, Helm stores at most 1 MiB for a release, and etcd takes at most 1.5 MiB for one object. It is a warning if an object is past the 256 KiB that plain `kubectl apply` takes.
    example: Several embedded PodTemplateSpecs, with their descriptions.
    cure: Set `generators.trimDescriptions`, or give controller-gen `crd:maxDescLen=0`.
  - rule: schema
    summary: A schema has been tightened
    cause: OLM checks every stored object against the new CRD, and one misfit stops the upgrade. It is an error if a sample, or a minimal object that the old release takes, does not fit. Any other tightening is a warning, one for each CRD. A new pattern that matches all that the old one did is no tightening.
    example: An optional field becomes required.
    cure: Keep the schema as loose as it was, and refuse new values with a CEL rule or a webhook.
  - rule: conversion
    summary: A conversion webhook outlives the operator
    cause: After the uninstall, objects can be neither listed in every version nor deleted. It is a warning from the files, and an error once seen.
    example: A CRD names a conversion Service, and the ClusterServiceVersion (CSV) does not declare the webhook.
    cure: Declare it as a `ConversionWebhook`, which OLM removes with the operator.
  - rule: watch-scope
    summary: The operator watches other namespaces than OLM gave it
    cause: It is an error if it ignores one of its namespaces. Watching all where it was given some is a warning. So is watching only its own where it was given all, if a sample names that namespace.
    example: '`WATCH_NAMESPACE` comes from the pod''s own namespace.'
    cure: Take it from the pod's annotation `olm.targetNamespaces`, or stop declaring the install mode.
  - rule: pod-security
    summary: Pod security refuses a pod
    cause: It is an error if the operator's or an operand's pod is refused in the rehearsal. It is a warning if only the restricted level would refuse it, unless it asks for privileges on purpose.
    example: A container with no `securityContext`.
    cure: 'Set `runAsNonRoot`, `allowPrivilegeEscalation: false`, `capabilities.drop: [ALL]` and a `seccompProfile`, and no fixed user.'
- title: Helm charts
  rules:
  - rule: chart
    summary: The chart cannot be read or rendered, or slipway has changed how it is installed
    cause: 'It is an error if a template, the values or `Chart.yaml` is invalid. It is a warning if a dependency cannot be fetched, and the verdict is then `incomplete`. As info: a value that slipway has set, such as the one that turns the CRDs on.'
    example: A template reads `.Values.metrics.port`, and the values have no `metrics`.
    cure: Correct the line that the finding names, or give the value with `--set` or `--values`.
  - rule: chart-crds
    summary: A CRD has changed in `crds/`, which Helm never upgrades
    cause: It is a warning that those who upgrade do not get the new kind, version or field. It is an error if the new manager stops for want of it, or writes a field that the API server then drops.
    example: A release adds a kind and its controller, and the manager exits on every upgraded cluster.
    cure: 'Move the CRDs into `templates/`, with `helm.sh/resource-policy: keep`. If users are told to apply `crds/` themselves, set `helm.applyCRDs`.'
  - rule: field-conflict
    summary: Helm and another writer both set a field
    cause: Helm 4 applies on the server's side, and refuses an upgrade that would change a field which another writer has set since.
    example: 'The chart has an empty `caBundle`, or `rules: []` in an aggregated role.'
    cure: Leave the field out of the template.
  - rule: hook
    summary: A hook fails, or can never start
    cause: Helm waits for the hook, so the install, upgrade or uninstall fails with it.
    example: A pre-install Job uses a ServiceAccount that only the main manifest creates.
    cure: Make what the hook needs a hook too, with a lower weight.
  - rule: reuse-values
    summary: An upgrade with `--reuse-values` breaks
    cause: That flag renders the new templates with the old chart's defaults. It is a warning if they then fail, keep the old image, or give an operator that does not work.
    example: A template reads a value that only the new `values.yaml` has.
    cure: Let the template do without the new value, or tell users to pass `--reset-then-reuse-values`.
  - rule: rollback
    summary: A rollback to the previous release breaks
    cause: It is a warning if `helm rollback` fails, or if the previous release no longer works after it.
    example: The new release has stored objects in a version that the old CRD lacks.
    cure: Serve a version for one release before you store it, or tell users that they cannot go back.
- title: The rest of a rehearsal
  rules:
  - rule: crash
    summary: A container keeps exiting, or cannot start
    cause: 'Any exit code counts. One exit is a warning: some operators restart once on purpose.'
    example: The Deployment passes a flag that the manager no longer has.
    cure: Follow the log lines in the finding. `install.env` and `install.args` supply what it lacks.
  - rule: not-ready
    summary: The operator's pod is never created, or never Ready
    cause: The finding gives the pod's condition or event.
    example: The readiness probe names the wrong port.
    cure: Make the Deployment and the manager agree.
  - rule: not-reconciled
    summary: The manager is Ready, but does not do its work
    cause: It never leads, never watches its kind, ignores a sample that an earlier release acted on, or keeps failing or never returns on one that an earlier release reconciled.
    example: '`SetupWithManager` is no longer called.'
    cure: Register the controller, and handle the objects that earlier releases left.
  - rule: install
    summary: OLM refuses the bundle
    cause: 'It is an error unless a more exact rule applies. As a warning: it needs a newer Kubernetes than the cluster''s, or OLM refuses a dependency. As info: a note from an OLM command.'
    example: The CSV owns a CRD that the bundle does not hold.
    cure: Follow OLM's reason in the finding. On a cluster, `slipway olm why` finds it.
  - rule: webhook
    summary: One of the operator's webhooks does not work
    cause: 'It is an error if it cannot be reached, refuses the deletion of a sample, or has to admit its own pods or an object of its own chart. Otherwise: `run` has turned webhooks off, or no longer serves them.'
    example: The manager listens on another port than the definition's `targetPort`.
    cure: Serve it on that port and path.
  - rule: assertion
    summary: One of your assertions does not hold
    cause: An entry of `assertions` in `slipway.yaml` is false, or its command fails. One for the time before the upgrade makes the verdict `incomplete`.
    example: '`self.status.readyReplicas > 0` for a Deployment that never scales up.'
    cure: Correct the operator or the assertion. `--keep` leaves the cluster up to look at.
  - rule: suite
    summary: Your own tests have failed
    cause: It is an error if the command of `slipway e2e` exits with anything but 0.
    example: A test waits for a pod whose image is not in the sandbox.
    cure: See the command's output, and the other findings for what the operator did meanwhile.
  - rule: sample
    summary: A sample is invalid or blocked, or something else stands in for one
    cause: It is a warning. With no reconciled sample, the verdict is `incomplete`.
    example: A sample names a Secret that nobody created.
    cure: Correct the sample, or supply what it needs under `prerequisites`.
  - rule: unsettled
    summary: The cluster did not settle
    cause: Objects kept changing, more slowly than in a hot loop, or `--timeout` was reached. It is a warning.
    example: A status refresh twice a second.
    cure: Write only what has changed, or raise `timing.patience`.
  - rule: cluster
    summary: The cluster kept the rehearsal from a verdict
    cause: It has no OLM, has the operator's CRDs already, cannot pull an image or start a pod, or its OLM gets no further. Or something could not be removed from it. It is a warning.
    example: The nodes cannot pull from `--registry`.
    cure: Use a cluster for trials, with OLM and without this operator.
  - rule: ownership
    summary: An object in the cluster is not Helm's or slipway's to change or delete
    cause: 'It is an error if a chart takes in an object that exists already, if applying would change an object that slipway did not apply, or if the deletion of custom resources was not confirmed. As a warning: an object was not deleted.'
    example: '`slipway install` finds that OLM manages the CRD.'
    cure: Check that the cluster is the one you meant. `--adopt` takes an object over, and `--yes` confirms a deletion.
  - rule: simulated
    summary: The sandbox left something out
    cause: As a warning, that kept the rehearsal from a verdict.
    example: A bundle is rehearsed with no image for its manager.
    cure: Supply the image with `--image-archive`, or name it in `build.name`.
- title: The deep trials
  rules:
  - rule: path-dependent
    summary: Changing a field does not end as creating the resource with that value does
    cause: It is an error if an object that the operator makes differs, is missing or stays behind. It is a warning if the resource's status tells the user that the change is refused.
    example: The number of replicas is set only when the Deployment is created.
    cure: Have the operator update what exists, and delete what it no longer makes. Or make the field immutable, with the rule `self == oldSelf`.
  - rule: recovery
    summary: Correcting a bad value does not mend what it broke
    cause: It is an error if a resource that was created with a value which the operator fails on, and is then corrected, does not end as the sample does.
    example: The operator waits for a rollout that can never end, before it looks at the spec again.
    cure: Have each reconcile bring every object to what the spec says now.
  - rule: collision
    summary: Two resources side by side fight over one object
    cause: It is an error if an object has the same name whatever the resource is called, and a second resource keeps failing, never rests or takes it over. A name that the spec gives is no fault, nor is an operator that says in a condition that it serves only one resource.
    example: Every resource's Service is called `service`.
    cure: Make the object's name of the resource's name.
  - rule: ignored-field
    summary: A field of the spec changes nothing
    cause: Setting it changes no object and no status. It is a warning, since the field may need another one, or may reach only the application.
    example: The CRD has `spec.resources`, and the operator never reads it.
    cure: Use the field, or remove it.
  - rule: drift
    summary: An object that the operator made is not put right
    cause: It is an error if the object does not come back when it is deleted, and a warning if an edit of it is not undone. Claims, Secrets and Jobs are not tried, since they could not be made again as they were.
    example: The controller does not watch the Services that it owns.
    cure: Watch the kind with `Owns`, and ensure the object on every reconcile.
  - rule: crash-safety
    summary: A reconcile that is killed half way is never finished
    cause: It is an error if the end differs from that of an undisturbed run, or if more is deleted on the way, when the manager is killed just after one of its writes.
    example: The Service is made only on the pass that makes the Deployment.
    cure: Ensure each object on every reconcile, whatever exists already, and record that work is done only after it is.
  - rule: retry
    summary: A write that fails once is never made good
    cause: It is an error if the end differs from that of an undisturbed run when one write meets a conflict, an error 500, or a timeout after it took effect. A fault that a crash shows too is reported once, under whichever rule found it first.
    example: The error of a `Create` is logged, and the reconcile returns none.
    cure: Return the error, so that the reconcile is tried again.
  - rule: stale-read
    summary: An operator that reads an older state does harm
    cause: It is an error if a restarted manager whose cache is filled from an API server that lags deletes an object that it should keep, even if it makes that again afterwards.
    example: It sees the deletion of an earlier resource of the same name, and deletes the new one's StatefulSet.
    cure: Delete an object only with its UID as a precondition, and only if it belongs to the UID that is being reconciled.
- title: The input
  rules:
  - rule: project
    summary: The directory is no Go operator project, or has no manifests
    cause: 'As info: which variant of `config/manifests` was used.'
    example: slipway runs in the parent of the project.
    cure: Run it where `PROJECT` or `go.mod` is, or set `manifests` in `slipway.yaml`.
  - rule: config
    summary: A setting is wrong
    cause: 'There is a mistake in `slipway.yaml`, a prerequisite cannot be created, or an existing cluster cannot take a flag. As info: an entry of `accept` matched nothing.'
    example: '`timing.soak: 30`, with no unit.'
    cure: Correct the line. `docs/configuration.md` lists the keys.
  - rule: syntax
    summary: A file cannot be read
    cause: It is not YAML or JSON, is past a limit of `docs/configuration.md`, or is in a catalog and saved so that opm cannot read it.
    example: A tab in the indentation.
    cure: Correct the line.
  - rule: manifest
    summary: An object cannot be used
    cause: It is malformed, kustomize cannot build its directory, the objects do not make a bundle, or the cluster refuses one.
    example: A kustomization lists a file that was deleted.
    cure: Correct the object or the kustomization.
  - rule: compile
    summary: The Go source does not compile
    cause: The finding is the compiler's.
    example: A type that was renamed in one file only.
    cure: Correct the line.
  - rule: build
    summary: An image's recipe cannot be followed
    cause: It is an error if no main package is found, or if Docker would refuse the Dockerfile. Otherwise, part of the Dockerfile or Makefile was left out, and the verdict is `incomplete` if the manager cannot be built or started without it.
    example: The program is built by a script.
    cure: Set `build.main` and the other keys of `build` in `slipway.yaml`.
  - rule: dropped
    summary: Something has no place in a bundle
    cause: An object or a setting is left out. That is a warning, but info for a Namespace and for cert-manager's objects, whose job OLM does. It is an error if generating would undo an edit to the bundle.
    example: A Job in `config/default`.
    cure: Have the operator create it, or make the edit where the finding says.
  - rule: stale
    summary: A generated file is out of date
    cause: A committed CRD, role or bundle differs in meaning from the Go source, from `config/` or from the base CSV. What the Makefile goes on to change with `sed` or `yq` does not count. The committed file is what is rehearsed or deployed. It is an error for `--check`, and where generating would undo the Makefile's edit.
    example: A field was added to a type, and the CRD not regenerated.
    cure: Run `slipway generate`, or `slipway generate bundle`.
  - rule: version
    summary: The releases cannot be chosen
    cause: '`--from` names nothing usable, or versions are out of order. The verdict is `incomplete` if no earlier release was found and there may be one. As info: how the versions were chosen.'
    example: A shallow clone has no tags.
    cure: Fetch the tags, or give `--from` and `--version`.
  - rule: scaffold
    summary: '`init`, `create` or `edit` objects'
    cause: It refuses a name, a flag or the directory, or has something to say about what it wrote.
    example: A kind in lower case.
    cure: Follow the fix in the finding.
  - rule: generate
    summary: A generator objects
    cause: It refuses a marker, a type or an option, or slipway leaves out part of what the Makefile does.
    example: A `float64` field in an API type.
    cure: Correct the line, or set `generators.commands`.
  - rule: marker
    summary: A marker does not do what it seems to
    cause: A CSV marker cannot be read, a marker has no effect, or a rule in `role.yaml` has no marker. That stops generating if the rule was added since slipway wrote the file.
    example: An RBAC marker inside a function's doc comment.
    cure: Correct or move the marker.
- title: Bundles and catalogs
  rules:
  - rule: bundle
    summary: A bundle is invalid
    cause: 'Upstream''s default validators find a fault, or there is one in the layout, the annotations, the dependencies or an object''s kind. slipway adds two errors: a webhook with no Deployment, and a git-ignored file that `manifests.allowIgnored` does not name. It warns of a placeholder image, no Deployment, a binding to a fixed namespace, a PodMonitor, and edges that make no sense.'
    example: An owned CRD version that the CRD does not have.
    cure: Correct the source of the line, and generate the bundle again.
  - rule: listing
    summary: A bundle would look wrong in a catalog
    cause: An optional validator finds this. It is an error only if that validator is selected.
    example: A category that OperatorHub does not have.
    cure: Correct the base CSV.
  - rule: catalog
    summary: An object of a catalog is invalid
    cause: 'It is malformed, doubled, or names one that is not there. As a warning: a bundle is added with no image.'
    example: A channel's entry with no `olm.bundle`.
    cure: Add or remove the object. `slipway catalog add` writes both.
  - rule: property
    summary: A bundle's property is of no use
    cause: OLM cannot use it, though opm accepts it, or a channel's head has no display metadata.
    example: A required package with a range that does not parse.
    cure: Correct the bundle, and render it again.
  - rule: template
    summary: A catalog's template is invalid
    cause: 'It is malformed. As info: it has a list that opm would not know.'
    example: A semver template with no bundles.
    cure: Correct the line.
  - rule: release
    summary: A release cannot go out
    cause: 'It would change or remove a published version, or has nowhere to go. Otherwise: what it left out.'
    example: The version is in the catalog already, with other content.
    cure: Release a new version.
  - rule: submission
    summary: A version does not fit its place in a community repository
    cause: Its directory is named for another version or package, or the repository has that version already, with other manifests.
    example: A pull request edits `operators/demo/1.2.0/manifests`, which is published.
    cure: Name the directory for the version, and give each change a new one.
  - rule: olm-v1
    summary: OLM v1 would refuse the bundle, or its change to a CRD
    cause: It is a warning, or an error in a rehearsal under OLM v1. All the changes to one CRD are one finding.
    example: A bundle that depends on another package.
    cure: Do without the feature, or release for OLM v0 alone.
- title: Configuration functions
  rules:
  - rule: function
    summary: A function fails
    cause: It is declared wrongly, may not run, fails, or gives output that cannot be used. A function's own results have this rule too.
    example: An `exec` function without `--allow-exec`.
    cure: Follow the function's message.
  - rule: script
    summary: A script fails
    cause: It does not compile, throws, passes a limit, or reaches outside its directories.
    example: '`read(''../../secret.txt'')`.'
    cure: Correct the line, or give the script the directory.
