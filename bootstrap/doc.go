// Package bootstrap lets a controller install its own CRDs and default objects when it starts.
//
// [Apply] applies any file system of manifests, and a [Watcher] does so again when they change.
// [CRDs] and [ResourceFromFile] have the signatures of github.com/authzed/controller-idioms/bootstrap,
// so a program that uses that package needs only this import path.
//
// Every call may be repeated, interrupted, or made by many replicas at once. Writing CRDs takes wide
// permissions, so make it something that your users choose, and leave it to OLM where OLM installs the operator.
package bootstrap
