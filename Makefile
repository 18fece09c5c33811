.PHONY: race-quick interop-quick torture dist image-test bench build test race lint interop bench-commit bench-tenant bench-pauses bench-quotas bench-validation

build:
	CGO_ENABLED=0 go build -trimpath -o sluice ./cmd/sluice

test:
	go test ./...

race:
	go test -race ./...

# The packages where goroutines meet most, and the binary under their clients.
race-quick:
	go test -race ./gateway/... ./translate ./client ./sluicetest ./engine/... ./e2e -skip 'Kills|Wide|CLI'
	go test -race ./store -run Concurrent

RUFF_VERSION := 0.17.8
RUFF_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/ruff-$(RUFF_VERSION)

$(RUFF_HOME)/bin/ruff:
	python3 -m venv $(RUFF_HOME)
	$(RUFF_HOME)/bin/pip install --quiet ruff==$(RUFF_VERSION)

lint: $(RUFF_HOME)/bin/ruff
	go vet -tags interop,torture ./...
	golangci-lint run
	shellcheck .ci/run scripts/* e2e/clients/testdata/kcat.sh
	npx --yes --package typescript@5.9.3 tsc --noEmit --allowJs --checkJs --strict --target es2024 --module es2022 gateway/console/assets/*.js
	npx --yes @biomejs/biome@2.3.8 lint --error-on-warnings gateway/console/assets e2e/clients/testdata/kafkajs e2e/ecosystem/testdata/serializers-js e2e/ephemeral/testdata
	$(RUFF_HOME)/bin/ruff check --no-cache e2e
	$(RUFF_HOME)/bin/ruff format --no-cache --check e2e
	go vet -C e2e/clients/testdata/go .

INTEROP_PROGRAMS := java mvn cargo npm python3-venv kcat chromium ip

# Other people's programs against the binary.
interop:
	scripts/need $(INTEROP_PROGRAMS) haproxy pg_createcluster micromamba
	GOOS=darwin go vet ./...
	go test -tags interop -count=1 -p 1 -timeout 60m ./e2e/... -skip TestImage

# The part of interop that CI has time for.
interop-quick:
	scripts/need $(INTEROP_PROGRAMS)
	go test -tags interop -count=1 ./e2e/differential -skip 'Logins|Tenant|Share'
	go test -tags interop -count=1 ./e2e ./e2e/native ./e2e/console ./e2e/ecosystem -run 'Kcat|QuickStart|RustCrates|Chromium|Serializers' -skip 'Chromium/upstream'
	go test -tags interop -count=1 ./e2e/clients -run 'Embedded/^(codecs|group|admin|scram|transactions)$$/^(java-4.4|sarama)$$'
	go test -tags interop -count=1 ./e2e/clients -run 'TestRestore/^(java-4.4|kcat|kafka-go)$$'
	go test -tags interop -count=1 ./e2e/ephemeral -run 'RecipeFor(Pytest|Node)'

# Faults, overload and fuzzing at full size; see docs/storage.md. Needs Linux with user
# namespaces, 16,000 open files and about 50 minutes.
SEEDS ?= 10000
KILLS ?= 200
ROLLBACKS ?= 20
FUZZTIME ?= 10m
FUZZ = store/Checkpoint store/Journal store/Segment kafkawire/Batch kafkawire/Request nativewire/Decode gateway/transport/Framing

torture:
	go test -count=1 -timeout 2h -v ./store -run Simulation -seeds $(SEEDS)
	go test -count=1 -timeout 2h -v -tags torture ./e2e/torture -full -kills $(KILLS) -rollbacks $(ROLLBACKS)
	$(MAKE) -j2 -O $(FUZZ:%=fuzz/%)

# The history check while two servers take the lead from each other on MinIO, with and without bucket.wait.
TAKEOVERS ?= 100

.PHONY: takeovers bench-bucket
takeovers:
	scripts/need micromamba
	go test -tags interop -count=1 -timeout 1h -v ./e2e/torture -run TestTakeovers -takeovers $(TAKEOVERS)

# One fuzz target, as fuzz/PACKAGE/NAME.
fuzz/%:
	go test ./$(*D) -run '^$$' -fuzz '^Fuzz$(*F)$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 3s

# 64 synced writers, against kfake in the same run.
bench-commit:
	go test -run '^$$' -bench SyncedWriters -benchtime 1x ./e2e/bench

# What a tenant costs a small write and a bulk read. Needs a quiet machine.
bench-tenant:
	go test -run '^$$' -bench Tenant -benchtime 1x ./e2e/bench

# How long housekeeping holds up a writer, and how compaction's cost grows. Needs a quiet machine.
bench-pauses:
	go test -run '^$$' -bench Pauses -benchtime 1x -timeout 30m ./e2e/bench
	go test -run '^$$' -bench Compaction -benchtime 1x -count 3 -timeout 30m ./store

# The bucket, against MinIO. Needs 25 GiB of disk and a quiet machine.
# ROWS chooses among cpu, requests, wait, takeover, memory, start, cold and neighbours, as in ROWS='cpu|wait'.
ROWS ?= .

bench-bucket:
	scripts/need micromamba
	go test -run '^$$' -bench 'Bucket/($(ROWS))' -benchtime 1x -timeout 30m ./e2e/bench

# Against Apache Kafka. Needs 20 GiB of disk, 12 GiB of free memory, a quiet machine and 45 minutes.
bench:
	scripts/need java mvn haproxy
	go run ./e2e/bench -chart docs/performance.svg

# Only the rows of bench for queues.
.PHONY: bench-queue
bench-queue:
	scripts/need java mvn
	go run ./e2e/bench -only queue

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

dist:
	scripts/dist $(DIST) $(VERSION) $(PLATFORMS)

image-test:
	scripts/need podman buildah runc kcat ip iptables python3-venv
	go test -tags interop -count=1 -timeout 25m ./e2e/ephemeral -run TestImage

# How well quotas hold, and what a throttled flood costs a neighbour. Needs a quiet machine.
bench-quotas:
	go test -run '^$$' -bench . -benchtime 1x ./e2e/security

# What holding records to their schemas costs. Needs a quiet machine.
bench-validation:
	go test -run '^$$' -bench Validation -benchtime 1x ./e2e/bench
