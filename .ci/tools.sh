# shellcheck shell=bash
# Finds or installs the programs that the checks need. Nothing is installed outside target/ and rustup.
tools=$PWD/target/ci-tools

fail() {
  echo "error: $*" >&2
  exit 1
}

# Takes a directory and conda-forge packages. Installs them again only when the list changes.
install_from_conda_forge() {
  local prefix=$1 installer
  shift
  [[ -f $prefix/packages.txt && $(<"$prefix/packages.txt") == "$*" ]] && return
  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "installing $* needs micromamba, mamba or conda on PATH."
  echo "Installing $*"
  rm -rf "$prefix"
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/packages.txt"
}

# conda-forge's Prometheus has no promtool. Unpacking the distribution's needs no root and starts no service.
install_promtool() {
  local apt=$tools/apt package=promtool
  [[ -x $tools/prometheus/promtool ]] && return
  type -P apt-get >/dev/null || fail "promtool is missing, and there is no apt-get. Put promtool on PATH."
  echo "Installing promtool"
  rm -rf "$apt"
  mkdir -p "$apt/lists/partial" "$apt/cache" "$tools/prometheus"
  local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o "APT::Sandbox::User=$(id -un)")
  # An unrelated source may be down. The download says so if it matters.
  apt-get "${options[@]}" update || true
  # Before Debian 13, promtool is part of the server's package.
  apt-cache "${options[@]}" show promtool 2>/dev/null | grep '^Filename:' >/dev/null || package=prometheus
  (cd "$apt" && apt-get "${options[@]}" download "$package")
  dpkg-deb --extract "$apt/$package"_*.deb "$apt/unpacked"
  mv "$apt/unpacked/usr/bin/promtool" "$tools/prometheus/"
  rm -rf "$apt"
}

install_tools() {
  type -P cargo >/dev/null || fail "cargo is missing. Install Rust with rustup."
  { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
  mkdir -p "$tools"
  install_from_conda_forge "$tools/linters" actionlint=1.7.12 cargo-deny=0.19 jq shellcheck=0.11 \
    flask=3 mypy=1 ruff=0.14
  type -P promtool >/dev/null || install_promtool
  if [[ -z ${AUTOFISSION_TEST_TOOLS:-} ]]; then
    install_from_conda_forge "$tools/control-plane" \
      kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4 etcd
    AUTOFISSION_TEST_TOOLS=$tools/control-plane/bin
  fi
  export AUTOFISSION_TEST_TOOLS
  echo "AUTOFISSION_TEST_TOOLS: $AUTOFISSION_TEST_TOOLS"
  export PATH=$AUTOFISSION_TEST_TOOLS:$tools/linters/bin:$tools/prometheus:$PATH
}
