# shellcheck shell=bash
# What .ci/run and .ci/full share. Each defines stage_NAME functions, and calls run_stages.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

readonly golangci_lint_version=v2.15.0

# Under CI=true a test fails where it would skip for want of a program.
export CI=true
unset WEIR_TEST_BROKERS WEIR_TEST_KAFKA_DIR WEIR_TEST_FULL

scratch=$(mktemp -d)
clean_up() {
	stop_kafka || true
	rm -rf "$scratch"
}
trap clean_up EXIT

# need PROGRAM:PACKAGE... installs from Debian the programs that are missing.
need() {
	local pair missing=() sudo=()
	for pair; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	((${#missing[@]})) || return 0
	if ! command -v apt-get >/dev/null; then
		echo "ci: install these first: ${missing[*]}" >&2
		return 1
	fi
	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" apt-get update -qq
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_test_programs installs what the tests run besides Go.
need_test_programs() {
	need kcat:kcat javac:default-jdk-headless mvn:maven openssl:openssl sqlite3:sqlite3
	scripts/kafka fetch
	need_conda vault:vault
	need_python
	adapters/check fetch
}

need_flink() {
	need_test_programs
	scripts/flink fetch
}

# need_conda PROGRAM:PACKAGE... is need, for what Debian lacks and conda-forge has.
need_conda() {
	local pair program home
	mkdir -p "$scratch/bin"
	[[ $PATH == "$scratch/bin:"* ]] || PATH=$scratch/bin:$PATH
	for pair; do
		program=${pair%:*} home=${XDG_CACHE_HOME:-$HOME/.cache}/weir/${pair#*:}
		command -v "$program" >/dev/null && continue
		if [[ ! -x $home/bin/$program ]]; then
			if ! command -v micromamba >/dev/null; then
				echo "ci: install $program, or micromamba to fetch it" >&2
				return 1
			fi
			micromamba create --yes --quiet --prefix "$home" --channel conda-forge "${pair#*:}"
		fi
		ln -sf "$home/bin/$program" "$scratch/bin/"
	done
}

need_example_programs() {
	need jq:jq node:nodejs npm:npm
	need_python
}

need_python() {
	need python3:python3
	python3 -c 'import ensurepip' 2>/dev/null || need python3-venv:python3-venv
}

golangci_lint() {
	local bin
	bin=$(go env GOPATH)/bin
	if [[ $("$bin/golangci-lint" version --short 2>/dev/null) != "${golangci_lint_version#v}" ]]; then
		bin=${XDG_CACHE_HOME:-$HOME/.cache}/weir/golangci-lint-$golangci_lint_version
		[[ -x $bin/golangci-lint ]] ||
			GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci_lint_version"
	fi
	"$bin/golangci-lint" "$@"
}

# on_kafka COMMAND... runs a command whose tests use a new three-broker Apache Kafka.
on_kafka() {
	local brokers
	brokers=$(scripts/kafka start --brokers 3 --dir "$scratch/kafka" --while $$)
	WEIR_TEST_BROKERS=$brokers WEIR_TEST_KAFKA_DIR=$scratch/kafka "$@"
	stop_kafka
}

stop_kafka() {
	[[ -f $scratch/kafka/bootstrap ]] || return 0
	scripts/kafka stop --dir "$scratch/kafka"
	rm -rf "$scratch/kafka"
}

# run_stages "ALL STAGES" [STAGE...] runs the named stages, or else all, up to the first failure.
run_stages() {
	local all stage began
	read -ra all <<<"$1"
	shift
	(($#)) || set -- "${all[@]}"
	for stage; do
		if ! declare -F "stage_$stage" >/dev/null; then
			echo "ci: there is no stage \"$stage\"; the stages are: ${all[*]}" >&2
			exit 2
		fi
	done
	for stage; do
		echo "=== $stage"
		began=$SECONDS
		"stage_$stage"
		echo "=== $stage passed in $((SECONDS - began)) s"
	done
}
