# shellcheck shell=bash disable=SC2154
# The part of scripts/setup that --arm64 adds: an emulator, and in .deps/arm64 the kernels and the files of a
# machine for it. tests/harness/arm64_guest.py boots them.

arm64=$deps/arm64
guest_packages=(busybox-static libc6 libgcc-s1 libstdc++6)
# In the order of loading. They let the guest write to a folder of this machine.
guest_modules=(virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p)

# Runs an apt program with a state of its own, so that this machine's list of architectures stays as it is.
arm64_apt() {
    local state=$arm64/apt
    "$1" -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State="$state" -o Dir::Cache="$state" \
        -o Dir::State::status="$state/status" -o Dir::Etc::SourceList="$state/sources.list" \
        -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# Takes a release's arm64 packages from the Debian mirror that this machine uses.
use_debian_release() {
    local mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || fail "--arm64 needs a Debian mirror in apt's sources, and apt-get update"
    rm -rf "$arm64/apt"
    mkdir -p "$arm64"/apt/{lists,archives}/partial
    touch "$arm64/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$arm64/apt/sources.list"
    quietly arm64_apt apt-get update
}

# unpack_arm64 FOLDER PACKAGE...
unpack_arm64() {
    local folder=$1 package
    shift
    mkdir -p "$folder" "$arm64/apt/debs"
    (cd "$arm64/apt/debs" && quietly arm64_apt apt-get download "$@")
    for package in "$arm64"/apt/debs/*.deb; do
        dpkg-deb --extract "$package" "$folder"
        rm "$package"
    done
}

# install_arm64_kernel NAME METAPACKAGE
install_arm64_kernel() {
    local folder=$arm64/$1 unpacked=$arm64/apt/$1 name file number=0
    unpack_arm64 "$unpacked" "$(arm64_apt apt-cache depends "$2" | awk '/Depends: linux-image/ { print $2; exit }')"
    mkdir -p "$folder/modules"
    cp "$unpacked"/boot/vmlinuz-* "$folder/image"
    for name in "${guest_modules[@]}"; do
        # A module that is not there is built in.
        number=$((number + 1))
        file=$(find "$unpacked" -name "$name.ko" -o -name "$name.ko.xz")
        [[ -z $file ]] || xz --decompress --force --stdout "$file" >"$folder/modules/$number-$name.ko"
    done
}

install_arm64_system() {
    [[ -e $arm64/.complete ]] && return
    step "downloading Debian's arm64 kernels and libraries"
    rm -rf "$arm64"
    use_debian_release bookworm
    unpack_arm64 "$arm64/system" "${guest_packages[@]}"
    rm -rf "$arm64"/system/usr/{share,lib/*/gconv}
    install_arm64_kernel kernel linux-image-arm64
    use_debian_release trixie
    install_arm64_kernel kernel-16k linux-image-arm64-16k
    rm -rf "$arm64/apt"
    touch "$arm64/.complete"
}

# The packs have no `dotnet` program, so each app gets a copy of the apphost.
install_arm64_runtime() {
    local folder=$arm64/runtimes/$1 pack host
    [[ -d $folder ]] && return
    pack=$(nuget_package Microsoft.NETCore.App.Runtime.linux-arm64 "$1")/runtimes/linux-arm64
    host=$(nuget_package Microsoft.NETCore.App.Host.linux-arm64 "$1")/runtimes/linux-arm64
    local framework=$folder.partial/shared/Microsoft.NETCore.App/$1
    mkdir -p "$framework" "$folder.partial/host/fxr/$1"
    cp "$pack"/native/* "$pack"/lib/*/* "$framework"
    cp "$pack/native/libhostfxr.so" "$folder.partial/host/fxr/$1"
    cp "$host/native/apphost" "$folder.partial"
    chmod +x "$framework/createdump"
    mv "$folder.partial" "$folder"
}

install_debian_packages qemu-system-arm gdb-multiarch cpio xz-utils
install_arm64_system
for version in "${supported_runtimes[@]:1}"; do install_arm64_runtime "$version"; done
