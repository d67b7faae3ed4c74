#!/usr/bin/env bash
# Installs what is missing from the named groups of development tools, under .tools where it can.
# Usage: scripts/setup.sh [make] [compiler] [servers] [valkey] [browser] [node-packages] [namespaces]
#   [login] [python] [deploy] [image] [linters]
set -euo pipefail
cd "$(dirname "$0")/.."

readonly oldest_node=24
readonly golangci_version=2.12.2
readonly python_sdk_version=1.28
readonly tools=$PWD/.tools

# Debian keeps servers in sbin, which is not on an ordinary user's PATH.
PATH=$tools/bin:$PATH:/usr/sbin:/sbin

die() {
  echo "setup: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

link_tool() { ln -sf "$1" "$tools/bin/"; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "run this as root, then try again: $*"
  fi
}

apt_install() {
  have apt-get || die "install $* with your package manager, then try again"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

conda_install() {
  local prefix=$1
  shift
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" -c conda-forge "$@"
}

# Debian starts what it installs; tests start their own copy on loopback.
stop_service() {
  as_root invoke-rc.d "$1" stop
  as_root update-rc.d "$1" disable
}

# need_server takes a name that Debian gives to a package, its program and its service.
need_server() {
  local name=$1
  [[ -x $tools/bin/$name ]] && return
  if ! have "$name"; then
    apt_install "$name"
    stop_service "$name"
  fi
  link_tool "$(command -v "$name")"
}

# Debian keeps PostgreSQL's programs off PATH, in a folder for each version.
need_postgresql() {
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && return
  have initdb && return
  apt_install postgresql
  stop_service postgresql
}

node_is_recent() {
  have node && have npm && (($(node -p 'parseInt(process.versions.node)') >= oldest_node))
}

need_uv() {
  need_conda_tool uv uv
  link_tool "$(dirname "$(realpath "$(command -v uv)")")/uvx"
}

need_node() {
  node_is_recent && return
  have micromamba ||
    die "the tests need Node.js $oldest_node or later: put it on PATH, or install micromamba so that it can be fetched"
  conda_install "$tools/node" "nodejs>=$oldest_node"
  for program in node npm npx; do
    link_tool "$tools/node/bin/$program"
  done
  hash -r # the shell remembers where the older Node was
}

need_node_packages() {
  local project=e2e/node
  local installed=$project/node_modules/.installed-lock.json
  cmp -s "$project/package-lock.json" "$installed" && return
  (cd "$project" && npm ci --no-audit --no-fund)
  cp "$project/package-lock.json" "$installed"
}

need_golangci_lint() {
  local prefix=$tools/golangci-lint-$golangci_version
  if [[ ! -x $prefix/bin/golangci-lint ]]; then
    if have micromamba; then # seconds, where compiling takes minutes
      conda_install "$prefix" "golangci-lint=$golangci_version"
    else
      GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version"
    fi
  fi
  link_tool "$prefix/bin/golangci-lint"
}

# The tests make their own database, so the package is told to make none.
need_glewlwyd() {
  have glewlwyd && return
  have debconf-set-selections || die "the tests need Debian's package of Glewlwyd"
  as_root debconf-set-selections <<<'glewlwyd glewlwyd/config_type select No configuration'
  apt_install glewlwyd dbconfig-no-thanks libjs-jquery
  stop_service glewlwyd
}

# The SDK and FastMCP share a folder with their checkers, since mypy reads their types.
need_python_sdk() {
  local prefix=$tools/python-sdk-$python_sdk_version
  if [[ ! -x $prefix/bin/mypy || ! -x $prefix/bin/fastmcp ]]; then
    have micromamba || die "the tests need the MCP Python SDK: install micromamba so that it can be fetched"
    conda_install "$prefix" "mcp=$python_sdk_version" fastmcp=3.1 mypy ruff
  fi
  ln -sf "$prefix/bin/python" "$tools/bin/python-mcp"
  link_tool "$prefix/bin/mypy"
  link_tool "$prefix/bin/ruff"
}

# need_conda_tool takes a program and the conda-forge package that has it.
need_conda_tool() {
  local program=$1 package=$2
  [[ -x $tools/bin/$program ]] && return
  if have micromamba; then # first, since a system's own is often too old
    conda_install "$tools/$package" "$package"
    link_tool "$tools/$package/bin/$program"
  elif have "$program"; then
    link_tool "$(command -v "$program")"
  else
    die "the tests need $program: put it on PATH, or install micromamba so that it can be fetched"
  fi
}

# need_debian_tool takes a program and the Debian package that has it.
need_debian_tool() {
  local program=$1 package=$2
  [[ -x $tools/bin/$program ]] && return
  have "$program" || apt_install "$package"
  link_tool "$(command -v "$program")"
}

mkdir -p "$tools/bin"
for group; do
  case $group in
  make)
    have make || apt_install make
    ;;
  compiler) # for the race detector
    have "$(go env CC)" || apt_install gcc libc6-dev
    ;;
  servers)
    have curl || apt_install curl
    need_server nginx
    need_server redis-server
    need_postgresql
    ;;
  valkey)
    need_conda_tool valkey-server valkey-server
    ;;
  browser)
    have chromium-headless-shell || apt_install chromium-headless-shell
    ;;
  login) # a second provider, and a second client
    need_glewlwyd
    need_python_sdk
    ;;
  node-packages)
    need_node
    need_node_packages
    ;;
  namespaces) # the conformance suite runs with no network but loopback
    need_debian_tool ip iproute2
    need_debian_tool unshare util-linux
    ;;
  deploy)
    need_conda_tool helm kubernetes-helm
    need_conda_tool kube-apiserver kubernetes-server
    need_conda_tool kubectl kubernetes-client
    need_conda_tool etcd etcd
    need_conda_tool docker-compose docker-compose
    need_debian_tool redis-cli redis-tools
    ;;
  image) # the builder, and what the tests make base images of
    need_debian_tool buildah buildah
    need_debian_tool tini tini
    need_uv
    need_node
    ;;
  python) # the Python SDK and FastMCP, and what the sandbox's tests install and run servers with
    need_python_sdk
    have python3 || apt_install python3
    need_uv
    ;;
  linters)
    need_golangci_lint
    need_python_sdk
    have shellcheck || apt_install shellcheck
    ;;
  *)
    die "unknown group \"$group\"; the top of $0 lists them"
    ;;
  esac
done
