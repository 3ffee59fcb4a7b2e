# shellcheck shell=bash
# Set-up that tools/run, tools/test, tools/lint and .ci/run share. It prints to standard error only.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ramjet

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; as root, run: $*"
    fi
}

# need_packages PACKAGE...: installs those that are missing. Without apt, that is left to the user.
need_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=()
    for package; do
        if [[ $(dpkg-query -W -f ' ${db:Status-Status}' "$package" 2>/dev/null) != *" installed"* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} > 0)) || return 0
    say "installing ${missing[*]}"
    # One unreachable source fails the update, though the others may hold all that is needed.
    as_root apt-get -qq update >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
        -o Dpkg::Use-Pty=0 --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# GCC needs make to optimise in parallel at link time.
need_build_packages() {
    need_packages gcc libc6-dev make meson ninja-build pkgconf libdpdk-dev libinih-dev \
        libisal-dev libjansson-dev libmicrohttpd-dev libssl-dev libsystemd-dev liburing-dev \
        libxxhash-dev uthash-dev zlib1g-dev liblz4-dev libsnappy-dev libzstd-dev
    # Each of libcurl's flavours will do, and installing one removes the others.
    pkgconf --exists libcurl 2>/dev/null || need_packages libcurl4-openssl-dev
}

need_test_packages() {
    need_build_packages
    need_packages libcmocka-dev clang libclang-rt-dev llvm
}

# Puts the tools of requirements.txt on the PATH, from an environment outside the checkout.
need_python_tools() {
    need_packages python3-venv ca-certificates
    local requirements=$root/tools/requirements.txt digest venv
    digest=$({ python3 --version && cat "$requirements"; } | sha256sum)
    venv=$cache/venv-${digest:0:12}
    mkdir -p "$cache"
    (
        flock 9
        if [[ ! -e $venv/complete ]]; then
            say "installing Python tools into $venv"
            python3 -m venv --clear "$venv"
            "$venv/bin/pip" install --quiet --requirement "$requirements"
            touch "$venv/complete"
        fi
        ln -sfn "$venv" "$cache/venv" # For running them by hand.
    ) 9>"$cache/venv.lock" >&2
    PATH=$venv/bin:$PATH
}

# configure DIRECTORY MESON_OPTION...: does nothing if the options are those of the last time.
# With RAMJET_WERROR=true, warnings are errors.
configure() {
    local directory=$root/$1 again=() output
    shift
    set -- "$@" "-Dwerror=${RAMJET_WERROR:-false}"
    if [[ -e $directory/build.ninja ]]; then
        [[ -e $directory/options && $(<"$directory/options") == "$*" ]] && return 0
        again=(--reconfigure)
    fi
    output=$(meson setup "${again[@]}" "$@" "$directory" "$root" 2>&1) || die "$output"
    echo "$*" >"$directory/options"
}

# build DIRECTORY MESON_OPTION...: everything, or the targets in BUILD_TARGETS.
build() {
    local targets
    read -ra targets <<<"${BUILD_TARGETS:-}"
    mkdir -p "$root/$1"
    (
        flock 9
        configure "$@"
        if [[ -t 2 ]]; then
            ninja -C "$root/$1" "${targets[@]}"
        else
            say "building $1/"
            ninja -C "$root/$1" --quiet "${targets[@]}"
        fi
    ) 9>"$root/$1/lock" >&2
}

build_optimised() {
    build build -Doptimization=3 -Db_lto=true "-Db_lto_threads=$(nproc --all)" -Dtests=false
}
