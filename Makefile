export CGO_ENABLED ?= 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)

LINT_VERSION := 2.12.2
JS_TOOLS := typescript@7.1.2 @biomejs/biome@2.6.11
NPM_INSTALL := npm install --no-save --no-package-lock --no-audit --no-fund --ignore-scripts
APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
OFFERED := sdk wsn broker broker/brokertest
FUZZ_TIME ?= 30s

.PHONY: build dist test interop lab soak lint lint-console same-api contract bench fuzz generate

build:
	go build ./cmd/belfry

# Archives, Debian packages and checksums, in dist. TARGETS may name some, as in linux/amd64.
dist:
	go run ./cmd/internal/dist $(if $(VERSION),--version $(VERSION)) $(TARGETS)

# RACE=1 adds the race detector, which needs a C compiler, to the packages whose tests have goroutines share memory.
# RACE=all adds it to all, and the tests of the real binary then take twice as long. Those mostly wait, and so run beside the rest.
WAITING := ./cmd/belfry ./cmd/internal/rig/faults
SHARING := ./broker ./broker/brokertest $(addprefix ./broker/internal/,health home outbound push shard) ./cluster/... \
	./routing ./sdk ./store $(addprefix ./wsn/,chores http1 xpath)
# Building for the race detector takes longer than those tests do, and a quarter less without inlining.
SOON_BUILT := -gcflags='all=-l -dwarf=false'
go_test = $(if $(filter $(1),$(RACE)),CGO_ENABLED=1 go test -race,go test) -timeout 30m
test:
	$(call go_test,all) -p 1 -parallel 4 $(WAITING) & waiting=$$!; status=0; \
	$(call go_test,%) $(if $(filter 1,$(RACE)),$(SOON_BUILT)) $(SHARING) || status=$$?; \
	$(call go_test,all) $$(go list ./... | grep -vxF "$$(go list $(WAITING) $(SHARING))") || status=$$?; \
	wait $$waiting && exit $$status

# Needs the toolkits that .ci/run installs.
interop:
	@! command -v npm >/dev/null || test -d .tools/interop/node_modules/onvif || $(NPM_INSTALL) --prefix .tools/interop onvif@0.8.5
	go test -tags interop -run Interop -count 1 -v ./cmd/belfry

# The experiments that check what no test does, at their smaller size. The others only time things, which needs a quiet machine.
lab:
	cd cmd/belfry-lab && for name in cameras catchup matching pde placement scale services; do go run . $$name --quick || exit; done
	$(if $(CI)$(wildcard ../shared/bpel-suite),cd cmd/belfry-lab && go run . bpel ../../../shared/bpel-suite,@echo "skipping bpel: no ../shared/bpel-suite")

# The fault suite at its full size, after the proof that it can fail. A short run is among the tests.
soak:
	go test -tags soak -run BrokenBuilds -count 1 ./cmd/internal/rig/faults
	cd cmd/belfry-lab && go run . faults

lint: same-api
	@command -v golangci-lint >/dev/null || \
		GOBIN=$(CURDIR)/.tools/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	go vet -tags interop,keep,soak ./...
	go list -f '{{.ImportPath}} {{join .Imports " "}}' ./... | go run ./cmd/internal/floors
	golangci-lint run
	cd cmd/belfry-lab && go vet ./... && golangci-lint run

.tools/bin/apidiff:
	GOBIN=$(CURDIR)/.tools/bin go install $(APIDIFF)

# apidiff only prints what differs, and succeeds. Additions fail too, unless ONLY is -incompatible.
same-api: .tools/bin/apidiff
	@for package in $(OFFERED); do \
		changes=$$(apidiff $(ONLY) ./docs/contract/_go/$$package ./$$package) || exit; \
		test -z "$$changes" || { echo "$$package differs from its record; see docs/contributing.md"; echo "$$changes"; exit 1; }; \
	done

# Makes promises of the functions, flags, routes, metrics and fields that have been added. It refuses any other change.
contract:
	$(MAKE) same-api ONLY=-incompatible
	for package in $(OFFERED); do \
		go run ./cmd/internal/declarations $$(go list ./$$package) >.tools/api.go && mv .tools/api.go docs/contract/_go/$$package/ || exit; \
	done
	RECORD_CONTRACT=1 go test -count 1 -run Contract ./broker ./cmd/internal/cli

# The console's types, lint and format. It needs npm. FIX=1 mends what it can.
lint-console:
	@test "$$(cat .tools/js/installed 2>/dev/null)" = "$(JS_TOOLS)" || { mkdir -p .tools/js && \
		$(NPM_INSTALL) --prefix .tools/js $(JS_TOOLS) && \
		echo "$(JS_TOOLS)" >.tools/js/installed; }
	cd broker/internal/console && $(CURDIR)/.tools/js/node_modules/.bin/biome check --error-on-warnings $(if $(FIX),--write)
	.tools/js/node_modules/.bin/tsc -p broker/internal/console

bench:
	go test -run '^$$' -bench . -p 1 ./...

# By default a minute goes into shrinking each new input, and a target with large ones then tries only a few.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x $$package; \
		done; \
	done

# After a change to a .proto file. It needs protoc.
generate:
	GOBIN=$(CURDIR)/.tools/bin go install google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --go_out=. --go_opt=paths=source_relative $$(git ls-files --cached --others --exclude-standard '*.proto')
