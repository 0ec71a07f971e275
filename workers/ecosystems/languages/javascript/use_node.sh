# node-gyp would download the headers that most installations of Node come with.
use_nodes_headers() {
  each=$(readlink -f "$(command -v node)" 2>&-) && each=${each%/bin/node}
  [ ! -f "$each/include/node/common.gypi" ] || export npm_config_nodedir="${given_nodedir:-$each}"
}
given_nodedir=${npm_config_nodedir-}
use_nodes_headers

# `use_node 22 24+` keeps the Node on PATH if it has one of these major versions, and otherwise fetches the first.
use_node() {
  major=$(node --version 2>&-) && major=${major#v} && major=${major%%.*}
  for each; do
    case $each in
      *+) [ "${major:-0}" -ge "${each%+}" ] && return ;;
      "$major") return ;;
    esac
  done
  provide "nodejs=${1%+}" || echo "Node ${1%+} could not be fetched, so the one on PATH is used."
  use_nodes_headers
}
