# shellcheck shell=bash disable=SC2154
# Other C libraries, hosts and runtimes, for the slow tests: install_hosts is a part of scripts/setup --full, and
# build_host_debuggees of scripts/test --full. tests/harness/hosts.py knows the versions.

musl_runtimes=(10.0.15 11.0.0)
ancient_runtimes=(3.1.32 6.0.36)
native_aot_versions=(10.0.16 11.0.0)
# What scripts/test --full runs once more, with the debuggees and dotnet-dump on musl.
# shellcheck disable=SC2034
musl_tests=(tests/integration/test_{against_debuggee,crashes,hangs,pgo,stacks}.py -k "not gdb and not lldb")

# Debian has no C++ library for musl, so its static one for glibc is linked anew, with a shim. musl takes
# libgcc's need of libc.so.6 for a need of itself.
build_musl_libraries() {
    cp "$(gcc -print-file-name=libgcc_s.so.1)" "$1"
    quietly musl-gcc -O2 -s -shared -fPIC -Wl,--eh-frame-hdr,--build-id,-soname,libstdc++.so.6 \
        tests/debuggees/native/musl_shim.c "$1/libgcc_s.so.1" \
        -Wl,--whole-archive "$(gcc -print-file-name=libstdc++.a)" -Wl,--no-whole-archive -o "$1/libstdc++.so.6"
}

# Laid out as install_runtime does it. createdump looks for its libraries beside itself.
install_musl_runtime() {
    local version=$1 folder=$deps/musl/$1 pack host
    [[ -d $folder ]] && return
    pack=$(nuget_package Microsoft.NETCore.App.Runtime.linux-musl-x64 "$version")/runtimes/linux-musl-x64
    host=$(nuget_package Microsoft.NETCore.App.Host.linux-musl-x64 "$version")/runtimes/linux-musl-x64
    local inside=shared/Microsoft.NETCore.App/$version
    local framework=$folder.partial/$inside
    mkdir -p "$framework" "$folder.partial/host/fxr/$version"
    cp "$pack"/native/* "$pack"/lib/*/* "$framework"
    cp "$pack/native/libhostfxr.so" "$folder.partial/host/fxr/$version"
    cp "$host/native/apphost" "$folder.partial"
    chmod +x "$framework/createdump"
    build_musl_libraries "$framework"
    quietly musl-gcc -O2 tests/debuggees/native/muxer.c "$pack/native/libhostfxr.so" -o "$folder.partial/dotnet" \
        "-Wl,--eh-frame-hdr,--build-id,--allow-shlib-undefined,-rpath,\$ORIGIN/host/fxr/$version:\$ORIGIN/$inside"
    mv "$folder.partial" "$folder"
}

# dotnet-dump can read a musl dump only while it runs on musl, and takes its libraries for that on Alpine alone.
install_musl_dotnet_dump() {
    local folder=$deps/musl/dotnet-dump tool
    [[ -d $folder ]] && return
    tool=$(find "$deps/dotnet-dump/" -name dotnet-dump.dll -printf '%h\n' -quit)
    rm -rf "$folder.partial"
    cp -rl "$tool" "$folder.partial"
    rm -r "$folder.partial/linux-x64"
    mv "$folder.partial/linux-musl-x64" "$folder.partial/linux-x64"
    mv "$folder.partial" "$folder"
}

# Unpacked, since installing it would register Mono with the kernel as the way to run every .exe.
install_mono() {
    local folder=$deps/mono package
    [[ -d $folder ]] && return
    step "downloading Debian's Mono"
    mkdir -p "$folder.partial"
    (cd "$folder.partial" && quietly apt-get download mono-runtime-sgen mono-runtime-common libmono-corlib4.5-dll \
        libmonosgen-2.0-1)
    for package in "$folder.partial"/*.deb; do
        dpkg-deb --extract "$package" "$folder.partial"
        rm "$package"
    done
    mv "$folder.partial" "$folder"
}

# The pack of .NET Core 3.1 lacks the list of its files, which the host wants.
list_framework_files() {
    local framework=$deps/runtimes/$1/shared/Microsoft.NETCore.App/$1
    [[ -e $framework/Microsoft.NETCore.App.deps.json ]] && return
    local assemblies=("$framework"/*.dll) libraries=("$framework"/*.so "$framework/System.Private.CoreLib.dll")
    local managed native
    managed=$(printf '"%s": {},' "${assemblies[@]##*/}")
    native=$(printf '"%s": {},' "${libraries[@]##*/}")
    cat >"$framework/Microsoft.NETCore.App.deps.json" <<JSON
{"runtimeTarget": {"name": "all"},
 "targets": {"all": {"Microsoft.NETCore.App/$1": {"runtime": {${managed%,}}, "native": {${native%,}}}}},
 "libraries": {"Microsoft.NETCore.App/$1": {"type": "package", "serviceable": false, "sha512": ""}}}
JSON
}

install_hosts() {
    local version
    install_debian_packages musl musl-tools clang
    for version in "${musl_runtimes[@]}"; do install_musl_runtime "$version"; done
    for version in "${ancient_runtimes[@]}"; do
        install_runtime "$version"
        list_framework_files "$version"
    done
    install_musl_dotnet_dump
    install_mono
}

# compile_elder OUTPUT REFERENCE...: for a runtime that the SDK has no targeting pack for
compile_elder() {
    local output=$1 sdk
    shift
    sdk=$(dotnet --list-sdks | sed -n '$s/\(.*\) \[\(.*\)\]/\2\/\1/p')
    mkdir -p "${output%/*}"
    quietly dotnet "$sdk/Roslyn/bincore/csc.dll" -nostdlib "-out:$output" "${@/#/-r:}" tests/debuggees/Elder/Program.cs
}

# dotnet_publish PROJECT OUTPUT OPTION...
dotnet_publish() {
    quietly dotnet publish "$1" --configuration Release --output "$2" --disable-build-servers \
        --artifacts-path "$root/build/dotnet-artifacts/${2##*/}" "${@:3}"
}

build_native_host() {
    dotnet_build tests/debuggees/Guest build/debuggees/guest
    quietly gcc -O2 -Wall -Wextra -Werror -pthread tests/debuggees/native/host.c -o build/debuggees/guest/host
}

build_old_debuggees() {
    local version framework
    for version in "${ancient_runtimes[@]}"; do
        framework=$deps/runtimes/$version/shared/Microsoft.NETCore.App/$version
        compile_elder "build/debuggees/elder-$version/Elder.dll" \
            "$framework"/System.{Private.CoreLib,Runtime,Runtime.Extensions,Console}.dll
        printf '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "%s"}}}\n' "$version" \
            >"build/debuggees/elder-$version/Elder.runtimeconfig.json"
    done
    compile_elder build/debuggees/elder-mono/Elder.exe "$deps/mono/usr/lib/mono/4.5/mscorlib.dll"
    dotnet_publish tests/debuggees/Elder build/debuggees/elder-single-file
}

build_native_aot() {
    local version
    for version in "${native_aot_versions[@]}"; do
        dotnet_publish tests/debuggees/Ahead "build/debuggees/ahead-$version" "-p:AotVersion=$version"
    done
    dotnet_publish tests/debuggees/Ahead build/debuggees/ahead-bare "-p:AotVersion=$version" -p:DebuggerSupport=false
    dotnet_publish tests/debuggees/Ahead build/debuggees/ahead-library "-p:AotVersion=$version" -p:NativeLib=Shared
}

build_host_debuggees() {
    step "building the debuggees of other hosts and runtimes"
    build_native_host
    build_old_debuggees
    build_native_aot
}
