SEEDS ?= 200
START ?= 1
FUZZTIME ?= 10s
SCENARIOS ?=
SOAK ?= 15m
CHAOS ?= 20m
SEED ?=
SITES ?= 100
SCALING_DIR ?= /dev/shm
KILLS ?= 1
TARGET ?= 0
SATURATE ?= 10m
ARCHITECTURES ?= amd64 arm64

MODULES := . compat bench test/observability test/console
LINT_VERSION := v2.15.0
LINT := $(CURDIR)/.cache/golangci-lint-$(LINT_VERSION)/golangci-lint
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CURDIR)/.cache/apidiff-$(APIDIFF_VERSION)/apidiff

.DEFAULT_GOAL := build
.PHONY: dist dist-test cross vulncheck vulncheck-test runbooks build test lint demo sim mutants mutate cluster drill netns-drill failover saturate chaos compat compat-quick kafka-clients upgrade observability console console-screenshot overload soak scaling bench fuzz compose-check up compose-drill down stand-ins zookeeper browser clean help

build: ## Build bin/echolog
	CGO_ENABLED=0 go build -trimpath -ldflags "$$(scripts/stamp.sh ldflags)" -o bin/echolog ./cmd/echolog

dist: ## Build an archive and a .deb for each of ARCHITECTURES into dist/, with checksums
	scripts/dist.sh $(ARCHITECTURES)

dist-test: dist zookeeper ## As root: install, run and purge the .deb in a throw-away overlay of this machine
	@scripts/apt-install.sh systemd iproute2 adduser procps
	go test -tags long -count=1 -exec $(CURDIR)/scripts/in-overlay.sh -run TestDist ./test/packages

cross: ## Build the command for macOS and Windows into bin/
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -ldflags "$$(scripts/stamp.sh ldflags)" -o bin/echolog-darwin-arm64 ./cmd/echolog
	GOOS=windows GOARCH=amd64 CGO_ENABLED=0 go build -trimpath -ldflags "$$(scripts/stamp.sh ldflags)" -o bin/echolog-windows-amd64.exe ./cmd/echolog

vulncheck: ## Run govulncheck with the database in VULNDB or Go's own, or say that it cannot be reached
	@scripts/vulncheck.sh

vulncheck-test: ## Test make vulncheck against a made-up database
	go test -tags long -count=1 -run TestVulncheck ./test/packages

runbooks: zookeeper ## As root: follow each runbook and alert, the slow ones too, and check the log and cluster status
	unshare --mount go test -tags long -count=1 -timeout 20m ./test/recovery

# -count=1: the test cache does not see the sources of the binary that the harness builds.
# -p 3: the cluster tests mostly wait, so two cores have room for a third package.
test: zookeeper ## Run the tests under the race detector, with a real ZooKeeper
	go test -race -count=1 -p 3 -timeout 15m ./...

lint: $(LINT) ## Run go vet and golangci-lint on every module
	for module in $(MODULES); do (cd $$module && go vet -tags overload,upgrade,long ./... && $(LINT) run --build-tags overload,upgrade,long ./...) || exit 1; done

demo: build ## Send the Go distribution's sources through a broker, across a kill -9
	scripts/demo.sh

sim: ## Run the simulator on SEEDS seeds, from seed START
	go run ./test/sim/cmd -seeds $(SEEDS) -start $(START)

mutants: ## Plant the listed faults, and check that a test or the simulator catches each
	go run ./test/mutants

mutate: ## Plant SITES faults mechanically in each package, and list those that nothing catches
	go run ./test/mutants -mechanical $(SITES) $(if $(SEED),-seed $(SEED))

cluster: zookeeper ## Run ZooKeeper and three brokers as local processes, until Ctrl-C
	go build -o bin/local-cluster ./test/harness/cmd
	exec bin/local-cluster

drill: zookeeper ## Run the fault drill on local processes; SCENARIOS=all runs every scenario
	scripts/fault-drill.sh --local $(SCENARIOS)

netns-drill: zookeeper ## As root: run the drill's network cuts, or SCENARIOS, in network namespaces
	scripts/fault-drill.sh --namespaces $(or $(SCENARIOS),cuts)

failover: zookeeper ## Measure the pause in acks=all over KILLS kills; TARGET=0.1 fails above that share of a session
	go -C compat build -o ../bin/failover ./failover
	exec bin/failover -kills $(KILLS) -target $(TARGET)

saturate: zookeeper ## Saturate the CPU under load for SATURATE, and fail on any election or eviction
	go -C compat build -o ../bin/failover ./failover
	exec bin/failover -saturate $(SATURATE)

# In a mount namespace of its own, the small disks go away even if it is killed.
chaos: zookeeper ## As root: inject each fault in turn, then random ones for CHAOS, chosen by SEED
	@test "$$(id -u)" = 0 || { echo 'make chaos needs root, to mount a small disk for each broker' >&2; exit 1; }
	go -C compat build -o ../bin/chaos ./chaos
	exec unshare --mount bin/chaos -time $(CHAOS) $(if $(SEED),-seed $(SEED))

# -p 1: each package starts clusters and JVMs of its own.
compat: zookeeper kafka-clients ## Test Kafka's clients, tools and frameworks against the broker, and compare its replies with Kafka's
	cd compat && go test -tags long -count=1 -p 1 -timeout 45m ./...

compat-quick: zookeeper kafka-clients ## The part of make compat that CI runs: the clients, and the comparison on one node
	cd compat && go test -count=1 -p 1 -timeout 15m ./...

upgrade: zookeeper $(APIDIFF) ## Upgrade from the first release under load, and roll back; needs the git history
	go test -tags upgrade -count=1 -timeout 15m ./test/upgrade -apidiff $(APIDIFF)

observability: zookeeper ## Test metrics, alerts and the dashboard; needs prometheus and promtool
	cd test/observability && go test -count=1 -timeout 15m ./...

# -parallel 8: the tests mostly wait for the page's next refresh.
console: zookeeper browser ## Check the console's types, and test it in Chromium; SCREENSHOTS=DIR saves each view
	tsc -p internal/console
	cd test/console && go test -count=1 -parallel 8 -timeout 10m . $(if $(SCREENSHOTS),-screenshots $(abspath $(SCREENSHOTS)))

console-screenshot: zookeeper browser ## Make docs/console.png, while a mirror runs and a group moves over
	cd test/console && go test -count=1 -run TestATour . -linger 20s -screenshots $(CURDIR)/.cache/screenshots
	cp .cache/screenshots/overview.png docs/console.png

overload: ## Overload a broker in every way, within a memory cap
	go test -tags overload -count=1 -v -timeout 10m -skip TestSoak ./test/overload

soak: zookeeper ## Load a cluster lightly for SOAK, and check that nothing leaks
	go test -tags overload -count=1 -v -timeout 0 -run TestSoak ./test/overload -soak $(SOAK)

# In memory, since the kernel's time in a disk's syncs is noisy and hides the job's own.
scaling: ## Run each job at its usual size and at ten times that, with 3 GB of files in SCALING_DIR
	go build -o bin/scaling ./test/scaling
	TMPDIR=$(SCALING_DIR) bin/scaling

bench: zookeeper ## Run the benchmarks
	bench/run.sh

fuzz: ## Run each fuzz target for FUZZTIME
	scripts/fuzz.sh $(FUZZTIME)

compose-check: ## Check docker-compose.yml; needs docker-compose, and no Docker engine
	scripts/compose-check.sh

up: ## Build and start the compose cluster in the background
	scripts/compose.sh start

compose-drill: ## Run the fault drill on the compose cluster; takes SCENARIOS too
	scripts/fault-drill.sh $(SCENARIOS)

down: ## Remove the compose cluster and its data
	scripts/compose.sh down --remove-orphans -v

stand-ins: ## Build stand-in images, where no image can be pulled
	scripts/stand-in-images.sh

zookeeper: ## Install ZooKeeper, unless it is there
	@scripts/zookeeper.sh install

browser: ## Install Chromium, a font for it, and the checker of JSDoc types
	@scripts/apt-install.sh chromium fonts-inter node-typescript

# Node's own packages bring an npm that conflicts with Debian's.
kafka-clients: ## Install the clients that come from Debian, and the installers of the others
	@scripts/apt-install.sh kcat python3-kafka python3-pip $$(command -v npm >/dev/null || echo npm)

clean: ## Remove what was built or downloaded
	rm -rf bin dist .cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
