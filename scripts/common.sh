# shellcheck shell=bash
# Settings and steps that the scripts share. Source it.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
deps=$root/.deps

# tests/harness/paths.py finds these by their folders.
supported_runtimes=(10.0.0 10.0.15 11.0.0)
# shellcheck disable=SC2034
all_runtimes=("${supported_runtimes[@]}" 8.0.34 9.0.23)

# Debian's, which sees Debian's pytest and mypy.
# shellcheck disable=SC2034
python=/usr/bin/python3

export PATH=$PATH:$deps/dotnet-sdk/lib/dotnet:$deps/ruff/bin
export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
# As conda-forge's SDK sets it when its environment is activated.
export DOTNET_LTTNG=0

step() { printf '== %s\n' "$*" >&2; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

# build FOLDER [CMAKE OPTIONS]
build() {
    step "building in $1"
    quietly cmake -S . -B "$@"
    quietly cmake --build "$1" --parallel "$(nproc)"
}

# dotnet_build PROJECT OUTPUT [CONFIGURATION [OPTION...]]
dotnet_build() {
    quietly dotnet build "$1" --configuration "${3:-Release}" --output "$2" \
        --artifacts-path "$root/build/dotnet-artifacts" --disable-build-servers "${@:4}"
}

build_zoo() {
    step "building the sample app"
    dotnet_build tests/debuggees/Plugin build/debuggees/zoo
    dotnet_build tests/debuggees/Zoo build/debuggees/zoo
}

# precompile ASSEMBLY: a ReadyToRun copy for each runtime, with the PDB beside it
precompile() {
    local version folder
    for version in "${supported_runtimes[@]}"; do
        folder=build/debuggees/precompiled-$version
        mkdir -p "$folder"
        quietly "$deps/crossgen2/$version/crossgen2" "$1" -O --hot-cold-splitting --map -o "$folder/${1##*/}" \
            -r "$deps/runtimes/$version/shared/Microsoft.NETCore.App/$version/*.dll"
        cp "${1%.dll}.pdb" "$folder"
    done
}

build_stacks() {
    dotnet_build tests/debuggees/Stacks build/debuggees/stacks
    dotnet_build tests/debuggees/Relay build/debuggees/relay
    dotnet_build tests/debuggees/Relay build/debuggees/embedded Debug -p:DebugType=embedded
    precompile build/debuggees/relay/Relay.dll
}

build_debuggees() {
    build_zoo
    build_stacks
    dotnet_build tests/debuggees/Plugin build/debuggees/debug Debug
    dotnet_build tests/debuggees/Breaks build/debuggees/breaks
    dotnet_build tests/debuggees/Breaks build/debuggees/breaks-runtime-async RuntimeAsync
    precompile build/debuggees/breaks/Breaks.dll
    dotnet_build tests/debuggees/Growth build/debuggees/growth
    dotnet_build tests/debuggees/Burn build/debuggees/burn
    dotnet_build tests/debuggees/Hangs build/debuggees/hangs
    dotnet_build tests/debuggees/Heap build/debuggees/heap
    dotnet_build tests/debuggees/Leaks build/debuggees/leaks
    dotnet_build tests/debuggees/Memory build/debuggees/memory
    dotnet_build tests/debuggees/Objects build/debuggees/objects
    dotnet_build tests/debuggees/Pgo build/debuggees/pgo
    dotnet_build tests/debuggees/Roots build/debuggees/roots
    dotnet_build tests/debuggees/Tasks build/debuggees/tasks
    dotnet_build tests/debuggees/Tasks build/debuggees/tasks-debug Debug
    dotnet_build tests/debuggees/Tasks build/debuggees/tasks-runtime-async RuntimeAsync
    dotnet_build tests/debuggees/Tracee build/debuggees/tracee
    dotnet_build tests/debuggees/Idle build/debuggees/idle
    dotnet_build tests/debuggees/Vast build/debuggees/vast
    dotnet_build tests/debuggees/RuntimeAsync build/debuggees/runtime-async
    precompile build/debuggees/zoo/Plugin.dll
}
