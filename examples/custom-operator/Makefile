# Each target is one slipway command, so a newer slipway needs no change here.
SLIPWAY ?= slipway

VERSION ?= 0.0.1
IMAGE_TAG_BASE ?= example.com/custom-operator
IMG ?= controller:latest
BUNDLE_IMG ?= $(IMAGE_TAG_BASE)-bundle:v$(VERSION)
CATALOG_IMG ?= $(IMAGE_TAG_BASE)-catalog:v$(VERSION)
# CHANNELS and PLATFORMS are lists with commas.
CHANNELS ?=
DEFAULT_CHANNEL ?=
PLATFORMS ?=

.PHONY: build help generate manifests test test-e2e lint rehearse run dev install uninstall deploy undeploy
.PHONY: docker-build docker-push bundle bundle-build bundle-push catalog-build catalog-push

build: generate manifests ## Compile bin/manager.
	CGO_ENABLED=0 go build -trimpath -o bin/manager ./cmd

help: ## List the targets.
	@sed -n 's/^\([a-z-]*\):.*## /\1: /p' $(MAKEFILE_LIST)

generate: ## Write the deep copy methods.
	$(SLIPWAY) generate code

manifests: ## Write the CRDs, roles and webhook configurations.
	$(SLIPWAY) generate manifests

test: generate manifests ## Run the tests.
	$(SLIPWAY) test

test-e2e: generate manifests ## Install the operator in a sandbox, and run test/e2e against it.
	$(SLIPWAY) e2e -- go test -count 1 -tags e2e ./test/e2e/

lint: ## Run golangci-lint, if you have it.
	golangci-lint run

rehearse: generate manifests ## Install, upgrade and uninstall under OLM, in a sandbox.
	$(SLIPWAY) rehearse

run: generate manifests ## Run the manager on this machine.
	$(SLIPWAY) run

dev: ## Run the manager in a sandbox, and again on every save.
	$(SLIPWAY) dev

install: manifests ## Apply the CRDs.
	$(SLIPWAY) install

uninstall: ## Delete the CRDs.
	$(SLIPWAY) uninstall

deploy: generate manifests ## Run the manager as a Deployment, from IMG.
	$(SLIPWAY) deploy --image $(IMG)

undeploy: ## Delete all that deploy made.
	$(SLIPWAY) undeploy

docker-build: generate ## Build IMG.
	$(SLIPWAY) image build --image $(IMG) $(if $(PLATFORMS),--platform $(PLATFORMS))

docker-push: ## Push IMG.
	$(SLIPWAY) image push $(IMG)

bundle: manifests ## Write bundle/.
	$(SLIPWAY) generate bundle --image $(IMG) --version $(VERSION) $(if $(CHANNELS),--channels $(CHANNELS)) $(if $(DEFAULT_CHANNEL),--default-channel $(DEFAULT_CHANNEL))

bundle-build: ## Build BUNDLE_IMG.
	$(SLIPWAY) bundle build --image $(BUNDLE_IMG)

bundle-push: ## Push BUNDLE_IMG.
	$(SLIPWAY) bundle push $(BUNDLE_IMG)

catalog-build: ## Build CATALOG_IMG from catalog/.
	$(SLIPWAY) catalog build catalog --image $(CATALOG_IMG)

catalog-push: ## Push CATALOG_IMG.
	$(SLIPWAY) catalog push $(CATALOG_IMG)
