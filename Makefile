VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME  ?= 10s

# scripts/setup.sh links each tool that it provides into .tools/bin.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# go test would repeat a part of go vet, which "make lint" runs in full.
GOTEST := go test -vet=off -timeout 45m

# tests-tagged is a -run pattern for the tests in e2e whose files need one build tag.
tests-tagged = '^($(shell grep -rlx --include='*_test.go' --exclude-dir=node '//go:build $1' e2e | \
	xargs grep -ho '^func Test[A-Za-z0-9_]*' | cut -c6- | paste -sd'|' -))$$'

.PHONY: build quick test test-node test-browser test-deploy test-valkey test-all test-image lint fuzz faults bench release clean

build:
	scripts/build.sh $(VERSION) bin/gateway

quick:
	@$(GOTEST) -short $$(go list ./... | grep -Ev '/(e2e|bench)(/|$$)')
	@echo 'Left out: e2e/, bench/, and tests that need Redis or are slow. "make test" runs them.'

test:
	scripts/setup.sh servers
	$(GOTEST) ./...
	@echo 'Left out: test-node, test-browser, test-deploy, test-valkey, test-image and the race detector. See CONTRIBUTING.md.'

test-node:
	scripts/setup.sh servers node-packages namespaces python
	$(GOTEST) -tags node -run $(call tests-tagged,node) ./e2e
	$(GOTEST) -tags node ./upstream/process/sandbox

test-browser:
	scripts/setup.sh servers node-packages browser login
	$(GOTEST) -tags browser -run $(call tests-tagged,browser) ./e2e ./e2e/login

test-deploy:
	scripts/setup.sh servers deploy
	$(GOTEST) -tags deploy ./e2e/deploy

# The tests of the store and the limits, on Valkey in place of Redis.
test-valkey:
	scripts/setup.sh valkey
	TEST_REDIS_SERVER=valkey-server $(GOTEST) ./internal/store ./policy/limit

# Each test of the targets above but test-valkey, once, with the race detector.
test-all:
	scripts/setup.sh compiler servers node-packages namespaces python browser login deploy
	$(GOTEST) -race -tags node,browser,deploy ./...
	$(GOTEST) ./internal/socket # the race detector replaces its system calls
	$(GOTEST) -tags browser -run FiftyThousandTools ./e2e # it has a tenth of the tools under the race detector
	$(GOTEST) -tags purego ./internal/wire # as on processors without AVX2

# Apart from the other tests because buildah needs root to run an image as another user.
test-image:
	scripts/setup.sh image
	$(if $(filter 0,$(shell id -u)),,sudo env "PATH=$$PATH") $(GOTEST) -count=1 -tags deploy,image -run Image ./e2e/deploy

lint:
	scripts/setup.sh linters node-packages
	scripts/lint.sh

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# For example: make faults FAULTFLAGS='-seed 2 -calls 100000 -run Mixed'
faults:
	scripts/setup.sh servers
	go test ./e2e/faults -count=1 -v -timeout 30m -full $(FAULTFLAGS)

# For example: make bench BENCHFLAGS='-workloads small,list -rounds 3'
bench:
	scripts/setup.sh servers
	go run ./bench $(BENCHFLAGS)

release:
	scripts/release.sh $(VERSION) $(PLATFORMS)

clean:
	rm -rf bin dist
