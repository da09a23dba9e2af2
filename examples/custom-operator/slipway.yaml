generators:
  # Keep the labels and annotations of embedded templates, which the API server would drop.
  embeddedMetadata: true
  # In a CRD too large for `kubectl apply`, leave out the descriptions of imported types.
  trimDescriptions: true
